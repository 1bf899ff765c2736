"""Generated tools in each framework. `signatures/` has the check, and an adapter for each."""

import json
from pathlib import Path

import pytest

from tests.support.programs import packages

FOLDER = Path(__file__).with_name("signatures")
FRAMEWORKS = sorted(file.stem.removeprefix("with_") for file in FOLDER.glob("with_*.py"))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_guard_sees_what_the_function_gets_and_its_rewrite_is_validated(
    framework, programs, model
):
    if framework == "selectools":
        programs.env["PYTHONPATH"] = packages("selectools")
    elif framework not in ("praisonai", "amrita"):
        programs.use("crewai" if framework.startswith(("crewai", "mcp_1")) else "agents")
    done = programs.command(programs.interpreter, FOLDER / "check.py", framework)
    counts = json.loads(done.stdout.partition("COUNTS ")[2].splitlines()[0])
    assert counts["ran"] >= 15
    assert counts["rewritten"] >= 5
    assert "otelhooks:" not in done.stderr
