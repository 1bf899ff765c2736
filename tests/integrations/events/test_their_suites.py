"""Each library's own tests give the same results under `otelhooks run` as without."""

import re
from pathlib import Path

import pytest

from tests.support.programs import packages

PYTEST = [
    "-m",
    "pytest",
    "-rA",
    "-p",
    "no:cacheprovider",
    "-W",
    "ignore::pytest.PytestDeprecationWarning",
]
SUITES = {
    "blinker": [*PYTEST, "tests"],
    "pluggy": [*PYTEST, "testing", "--ignore", "testing/benchmark.py"],
    "pyee": [*PYTEST, "tests"],
    "django": [
        "tests/runtests.py",
        "dispatch",
        "signals",
        "transaction_hooks",
        "-v2",
        "--parallel=1",
    ],
}
RESULT = re.compile(r"^(?:PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS) \S+|^\w+ \(.+ \.\.\. \w+$", re.M)


@pytest.mark.parametrize("library", SUITES)
def test_a_librarys_own_suite_gives_the_same_results_when_timed(programs, library):
    programs.use("events")
    (programs.folder,) = Path(packages("events"), "sources").glob(f"{library}-*/")
    plain = programs.command(programs.interpreter, *SUITES[library])
    watched = programs.otelhooks("run", *SUITES[library])
    results = [sorted(RESULT.findall(run.stdout + run.stderr)) for run in (plain, watched)]
    assert results[0] == results[1] and len(results[0]) > 20
    assert re.search(rf"^ +[\d,]+  {library}\.", watched.stderr, re.M), "nothing was timed"
