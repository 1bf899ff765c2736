"""A framework's own retry helpers."""

from pathlib import Path

PROGRAM = Path(__file__).with_name("retries") / "denied_answers.py"


def test_a_denied_answer_is_not_paid_for_again(programs, model):
    programs.use("agents")
    helpers = programs.command(programs.interpreter, PROGRAM).stdout.split()
    assert len(model.requests) == len(helpers) == 9
