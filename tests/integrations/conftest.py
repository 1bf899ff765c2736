import pytest

from tests.support.programs import packages


@pytest.fixture(params=["current", "silent"])
def praisonai(request):
    """The environment for a PraisonAI release that announces some changes, or none."""
    return {"PYTHONPATH": packages("praisonai-silent")} if request.param == "silent" else {}
