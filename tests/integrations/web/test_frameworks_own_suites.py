"""Each web framework's own tests give the same results under `otelhooks run` as without."""

import re
from pathlib import Path

import pytest

from tests.integrations.events.test_their_suites import PYTEST, RESULT
from tests.support.programs import packages

# Those of its server that listen only on loopback.
AIOHTTP = ["classbasedview", "web_app", "web_exceptions", "web_functional", "web_middleware"]
DJANGO = ["asgi", "csrf_tests", "handlers", "middleware", "middleware_exceptions", "wsgi"]
# These fail without otelhooks too, the second only for root.
FAILS_ANYWAY = {"flask": "test_bad_environ", "starlette": "invalid_dir_permissions"}
SUITES = {
    "aiohttp": [*PYTEST, "-o", "addopts=", *(f"tests/test_{name}.py" for name in AIOHTTP)],
    "django": ["tests/runtests.py", *DJANGO, "-v2", "--parallel=1"],
    "flask": [*PYTEST, "-p", "old_pytest_names", "tests", "-k", f"not {FAILS_ANYWAY['flask']}"],
    "starlette": [*PYTEST, "tests", "-k", f"not {FAILS_ANYWAY['starlette']}"],
}


@pytest.mark.parametrize("library", SUITES)
def test_a_frameworks_own_suite_gives_the_same_results_when_timed(programs, library):
    programs.use("web")
    (programs.folder,) = Path(packages("web"), "sources").glob(f"{library}-*/")
    if library == "aiohttp":  # The installed package has its C extensions, and the sources don't.
        programs.env["PYTHONSAFEPATH"] = "1"
    if library == "flask":
        programs.env["PYTHONPATH"] = str(Path(__file__).with_name("programs"))
    plain = programs.command(programs.interpreter, *SUITES[library])
    watched = programs.otelhooks("run", *SUITES[library])
    results = [sorted(RESULT.findall(run.stdout + run.stderr)) for run in (plain, watched)]
    assert results[0] == results[1] and len(results[0]) > 100
    assert re.search(rf"^ +[\d,]+  {library}\.", watched.stderr, re.M), "nothing was timed"
