import pytest

from otelhooks.report.index.database import Index
from otelhooks.report.render import as_json
from otelhooks.report.views.subscribers import subscribers


@pytest.fixture
def file(tmp_path):
    return tmp_path / "out" / "a.jsonl"


@pytest.fixture
def figures(file):
    """What `report --json` would print, from one index that follows the folder."""
    following = Index(file.parent)

    def read(index=following):
        with index.up_to_date() as snapshot:
            return as_json.report(snapshot, subscribers(snapshot), None)

    return read
