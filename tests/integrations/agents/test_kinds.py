"""Each kind of tool and model that a framework has. `kinds/` has the cases, in a few programs."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("kinds")


def check(programs, name):
    programs.use("agents")
    done = programs.command(programs.interpreter, FOLDER / f"with_{name}.py")
    results = json.loads(done.stdout.partition("FAILURES ")[2])
    failures = [f"{case}\n{failure}" for case, failure in results.items() if failure]
    assert results
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("framework", ["langchain", "pydantic_ai", "openai_agents"])
def test_guards_hold_on_each_kind_of_tool(framework, programs, model):
    check(programs, framework)


def test_guards_hold_on_each_kind_of_model(programs, model):
    programs.env.update(model.env_of_all)
    check(programs, "models")
