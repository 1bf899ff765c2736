import textwrap

import pytest

from tests.support.jobs import redis_server
from tests.support.model import Model
from tests.support.programs import QUICK_EXIT, packages


@pytest.fixture(params=["current", "silent"])
def praisonai(request):
    """The environment for a PraisonAI release that announces some changes, or none."""
    return {"PYTHONPATH": packages("praisonai-silent")} if request.param == "silent" else {}


@pytest.fixture
def model(programs):
    with Model() as model:
        programs.env.update(model.env)
        yield model


@pytest.fixture
def compare(programs, receiver):
    """Run a program plainly and under otelhooks. Returns its output, which must be the same."""

    def run(*parts, env=None, between=lambda: None):
        source = "\n".join(map(textwrap.dedent, (*parts, QUICK_EXIT)))
        plain = programs.python(source, env=env)
        between()
        ours = programs.run(source, env={**(env or {}), **receiver.env})
        assert ours.stdout == plain.stdout
        assert "otelhooks:" not in ours.stderr
        assert b"private" not in receiver.raw()
        assert receiver.dropped() == {}
        return ours.stdout

    return run


@pytest.fixture
def redis(programs):
    with redis_server() as url:
        programs.env["REDIS_URL"] = url
        yield
