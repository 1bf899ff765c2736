"""Each kind of tool and model that a framework has. `kinds/` has the cases, in a few programs."""

from pathlib import Path

import pytest

from tests.support.cases import check_cases
from tests.support.programs import packages

FOLDER = Path(__file__).with_name("kinds")


def check(programs, name, environment="agents"):
    if environment:
        programs.use(environment)
    check_cases(programs, FOLDER / f"with_{name}.py")


@pytest.mark.parametrize("framework", ["langchain", "pydantic_ai", "openai_agents"])
def test_guards_hold_on_each_kind_of_tool(framework, programs, model):
    check(programs, framework)


def test_guards_hold_on_each_kind_of_model(programs, model):
    programs.env.update(model.env_of_all)
    check(programs, "models")


@pytest.mark.parametrize(
    "library", ["strands", "google_adk", "mcp", "fastmcp", "anthropic", "claude_agent_sdk"]
)
def test_guards_hold_on_each_kind_of_tool_beside_mcp_2(library, programs, model):
    check(programs, library)


@pytest.mark.parametrize("library", ["crewai", "mcp"])
def test_guards_hold_on_each_kind_of_tool_beside_mcp_1(library, programs, model):
    check(programs, library, "crewai")


def test_guards_hold_on_each_kind_of_call_in_praisonai(programs, model):
    check(programs, "praisonai", environment=None)


def test_guards_hold_on_each_kind_of_call_in_selectools(programs, model):
    programs.env["PYTHONPATH"] = packages("selectools")
    check(programs, "selectools", environment=None)
