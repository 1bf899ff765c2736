"""What the driver of an `AgentContract` builds its agent from.

docs/how-to/testing-an-integration.md describes a driver. The suite runs a copy of this file, so it
imports nothing of otelhooks.
"""

import asyncio
import atexit
import gc
import inspect
import os
import time
from types import ModuleType

__all__ = ["MODEL_URL", "SCOUTS_TASK", "dawdle", "forecast"]

MODEL_URL = os.environ.get("OPENAI_BASE_URL", "")
"""The scripted model's base URL, for a client of Chat Completions."""

SCOUTS_TASK = 'use weather {"city": "Oslo"}'
"""The prompt that the tool `ask_scout` gives to the agent "scout"."""

_cities: list[str] = []


def forecast(city: str) -> str:
    """The body of the tool `weather`. It records that it ran."""
    _cities.append(city)
    if city == "Faraway":
        time.sleep(0.4)
    return f"private sun in {city}"


def dawdle(city: str | None) -> None:
    """The body of `slow_hook`. It is slow for one city."""
    if city == "Faraway":
        time.sleep(0.25)


def play(driver: ModuleType, prompts: list[tuple[str, str]]) -> dict[str, list[object]]:
    """Give each prompt to the driver's function of that name. The suite calls this."""
    atexit.register(gc.freeze)  # Python's last garbage collection would take a second.
    answers: list[object] = []
    ran: list[object] = []
    for way, prompt in prompts:
        run = getattr(driver, way)
        try:
            answer = run(prompt)
            answer = asyncio.run(answer) if inspect.iscoroutine(answer) else answer
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        answers.append(str(answer).strip())
        ran.append(sorted(_cities))
        _cities.clear()
    return {"answers": answers, "ran": ran}
