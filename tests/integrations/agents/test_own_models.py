"""A framework's own model classes, against the scripted server's count. See `own_models/`."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("own_models")
EXPECTED = {"allowed": ("answered", 1), "unsent": ("denied", 0), "withheld": ("denied", 1)}


@pytest.mark.parametrize("framework", ["strands", "google_adk", "crewai"])
def test_guards_are_asked_once_and_a_denial_is_not_retried(framework, programs, model):
    programs.use("crewai" if framework == "crewai" else "agents")
    program = FOLDER / f"with_{framework}.py"
    done = programs.command(programs.interpreter, program, env=model.env_of_all)
    outcomes = json.loads(done.stdout.partition("OUTCOMES ")[2].splitlines()[0])
    wrong = []
    for prompt, (ending, questions, warnings) in outcomes.items():
        arrived = sum(prompt in request.question.prompt for request in model.requests)
        expected = EXPECTED[prompt.strip("<>").split()[-1]]
        if (ending, arrived, questions, warnings) != (*expected, 1, []):
            wrong.append(f"{prompt}: {ending}, {arrived=}, {questions=}, {warnings}")
    assert outcomes
    assert not wrong, "\n".join(wrong)
