"""Running an agent's driver on some prompts, and what came of that."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from otelhooks.testing.contracts.base import PROGRAMS, lines_after, play
from otelhooks.testing.harness.model import ScriptedModel
from otelhooks.testing.harness.programs import ProgramRunner
from otelhooks.testing.harness.receiver import OtlpReceiver
from otelhooks.testing.harness.signals import DecodedSpan, Signals

Mode = Literal["plain", "watched", "guarded"]
"""Without otelhooks, under it, or under it with the guards of `POLICY`."""

Prompts = list[tuple[str, str]]
"""Each prompt, after the name of the driver's function that gets it."""

POLICY = PROGRAMS / "policy.py"
SCENARIO = Path(__file__).parents[1] / "scenario.py"
SCOUT = 'use ask_scout {"topic": "private"}'


def weather(*cities: str) -> str:
    """A prompt on which the scripted model calls that tool for each city, all at once."""
    return "A private wish: " + " ".join(f'use weather {{"city": "{city}"}}' for city in cities)


@dataclass(repr=False)
class AgentRuns:
    prompts: Prompts
    answers: list[str]
    """For each prompt, the answer, or the exception as "Type: message"."""
    ran: list[list[str]]
    """For each prompt, the cities for which the tool ran, sorted."""
    asked: list[str]
    """What the policy's guard was asked, as "tool city"."""
    warnings: list[str]
    model: ScriptedModel
    telemetry: Signals

    def __repr__(self) -> str:
        return f"<{len(self.prompts)} runs>"

    @property
    def request_count(self) -> int:
        return len(self.model.requests)

    def times_sent(self, word: str) -> int:
        """How many of the model's requests held this word."""
        return sum(word in str(request) for request in self.model.requests)

    def answers_to(self, prompt: str) -> list[str]:
        pairs = zip(self.prompts, self.answers, strict=True)
        return [answer for (_, asked), answer in pairs if asked == prompt]


def run_agent(
    runner: ProgramRunner,
    driver: str | Path,
    prompts: Prompts,
    mode: Mode,
    model: ScriptedModel,
    receiver: OtlpReceiver,
    flags: Sequence[str] = (),
) -> AgentRuns:
    __tracebackhide__ = True
    runner.env.update(model.env)
    shutil.copyfile(POLICY, runner.folder / "policy.py")
    seen, _, stderr = play(
        runner,
        SCENARIO,
        driver,
        {"prompts": prompts},
        receiver=None if mode == "plain" else receiver,
        flags=[*flags, "--hooks", "policy.py"] if mode == "guarded" else flags,
    )
    asked, warnings = lines_after("ASKED ", stderr), lines_after("otelhooks: ", stderr)
    return AgentRuns(prompts, seen["answers"], seen["ran"], asked, warnings, model, receiver)


def named(spans: list[DecodedSpan], hook: str) -> list[DecodedSpan]:
    """The spans of the subscriber whose function has this name."""
    return [span for span in spans if span.name.endswith(f".{hook}")]


def of_operation(spans: list[DecodedSpan], operation: str) -> list[DecodedSpan]:
    """The spans of one GenAI operation, whether we made them or the library did."""
    names = ("chat", "generate_content") if operation == "chat" else (operation,)
    return [span for span in spans if span.attributes.get("gen_ai.operation.name") in names]
