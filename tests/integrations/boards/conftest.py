from pathlib import Path

import pytest

from tests.support.postgres import OLDER, postgres_server


@pytest.fixture(scope="session")
def postgresql():
    with postgres_server() as new_database:
        yield new_database


@pytest.fixture(scope="session")
def older_postgresql():
    with postgres_server(OLDER) as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql", "older_postgresql"])
def database(request, programs):
    """An empty one, named to the programs in `DATABASE`. It gives its kind."""
    programs.use("boards")
    programs.env["PYTHONPATH"] = str(Path(__file__).with_name("programs"))
    if request.param == "sqlite":
        programs.env["DATABASE"] = f"sqlite:///{programs.folder}/board.db"
    else:
        programs.env["DATABASE"] = request.getfixturevalue(request.param)()
    return request.param
