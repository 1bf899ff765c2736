import json
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

FOLDER = Path(__file__).with_name("frameworks")


class Played(NamedTuple):
    answers: list
    ran: list
    """For each answer, the cities for which the tool ran."""
    asked: list
    """What the policy's guard was asked, as "tool city"."""
    warnings: list


@pytest.fixture
def play(programs, model, receiver):
    """Run a framework's program on each (way, prompt): "plain", "watched" or "guarded"."""

    def run(framework, prompts, how="watched", *, environment=None, before=""):
        programs.use(environment or ("crewai" if framework == "crewai" else "agents"))
        programs.env["PYTHONPATH"] = str(FOLDER)
        script = FOLDER / f"with_{framework}.py"
        if before:
            rest = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
            script = programs.write(f"{textwrap.dedent(before)}\n{rest}")
        command = [script, json.dumps(prompts)]
        if how == "plain":
            done = programs.command(programs.interpreter, *command)
        else:
            flags = ["--hooks", FOLDER / "policy.py"] if how == "guarded" else []
            done = programs.otelhooks("run", *flags, *command, env=receiver.env)
        answers = [json.loads(line) for line in _after("ANSWER ", done.stdout)]
        warnings = _after("otelhooks: ", done.stderr)
        return Played(
            *map(list, zip(*answers, strict=True)), _after("ASKED ", done.stderr), warnings
        )

    return run


def _after(prefix, output):
    return [line.partition(prefix)[2] for line in output.splitlines() if prefix in line]
