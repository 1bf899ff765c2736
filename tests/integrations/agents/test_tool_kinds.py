"""Each kind of tool that a framework has. The cases are in `tool_kinds/`, one program for each."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("tool_kinds")


@pytest.mark.parametrize("framework", ["langchain", "pydantic_ai", "openai_agents"])
def test_guards_hold_on_each_kind_of_tool(framework, programs, model):
    programs.use("agents")
    done = programs.command(programs.interpreter, FOLDER / f"with_{framework}.py")
    results = json.loads(done.stdout.partition("FAILURES ")[2])
    failures = [f"{case}\n{failure}" for case, failure in results.items() if failure]
    assert results
    assert not failures, "\n".join(failures)
