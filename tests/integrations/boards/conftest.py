from pathlib import Path

import pytest

from tests.support.postgres import postgres_server


@pytest.fixture(scope="session")
def new_postgres_database():
    with postgres_server() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, programs):
    """An empty one, named to the programs in `DATABASE`."""
    programs.use("boards")
    programs.env["PYTHONPATH"] = str(Path(__file__).with_name("programs"))
    if request.param == "sqlite":
        programs.env["DATABASE"] = f"sqlite:///{programs.folder}/board.db"
    else:
        programs.env["DATABASE"] = request.getfixturevalue("new_postgres_database")()
