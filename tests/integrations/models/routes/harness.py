"""Plays each scenario on each route that a program lists, and writes down what its caller saw.

A route is one way to reach a model through a library. `main.py` starts a program.
"""

import asyncio
import contextlib
import copy
import gc
import inspect
import json
import os
import re
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from bodies import Ask

URL = os.environ["ANTHROPIC_BASE_URL"]
LOOP = asyncio.new_event_loop()
"""One for all routes, so that they can share their async clients."""
asyncio.set_event_loop(LOOP)


class Route(NamedTuple):
    name: str
    send: Callable
    """From an `Ask` to an answer or a stream, or to an awaitable of either."""
    text_of: Callable
    stream: bool
    traits: frozenset


class Scenario(NamedTuple):
    needs: str = ""
    """The traits that a route must have."""
    words: str = ""
    """What the prompt tells the scripted model."""
    guards: dict | None = None
    """What each event's guard does, after it has noted its question."""
    holds: bool = False
    ask: dict | None = None


def allow(payload):
    return None


def deny(payload):
    return False


def rewrite_request(request):
    request.prompt = request.prompt.replace("private", "public")
    request.model += "-2"


def rewrite_answer(answer):
    answer.response = "Censored"


def deny_second_choice(answer):
    return not answer.response.endswith("(2)")


ALLOW = {"before_llm": allow, "after_llm": allow}
DENY, CENSOR = {**ALLOW, "after_llm": deny}, {**ALLOW, "after_llm": rewrite_answer}
CALLS = 'use weather {"city": "Oslo"} use wipe {"path": "/tmp/a b", "depth": 2}'
SCENARIOS = {
    "unguarded": Scenario(),
    "unguarded gzip": Scenario("gzip", "squeeze"),
    "unguarded refusal": Scenario(words="refuse"),
    "unguarded and cut off": Scenario("stream cut", "falter"),
    "unguarded tools": Scenario("tools", CALLS, ask={"has_tools": True}),
    "allowed": Scenario(guards=ALLOW),
    "request rewritten": Scenario(guards={**ALLOW, "before_llm": rewrite_request}),
    "request denied": Scenario(guards={**ALLOW, "before_llm": deny}),
    "answer denied": Scenario("text", guards=DENY),
    "held and denied": Scenario("text stream", guards=DENY, holds=True),
    "held and cut off": Scenario("stream cut", "falter", ALLOW, holds=True),
    "held and rewritten": Scenario("text", guards=CENSOR, holds=True),
    "gzip rewritten": Scenario("text gzip", "squeeze", CENSOR, holds=True),
    "retried": Scenario("retry", "stumble", ALLOW),
    "tools allowed": Scenario(
        "tools", CALLS, ALLOW | {"before_tool": allow}, ask={"has_tools": True}
    ),
    "tool denied": Scenario("tools", CALLS, {"before_tool": deny}, ask={"has_tools": True}),
    "choices allowed": Scenario("choices", guards=ALLOW, ask={"choices": 2}),
    "choice denied": Scenario(
        "choices", guards={"after_llm": deny_second_choice}, ask={"choices": 2}
    ),
}
_FIELDS = {
    "before_llm": ("model", "prompt", "messages"),
    "after_llm": ("response", "tool_calls"),
    "before_tool": ("tool_name", "tool_input"),
}
_routes = []


def route(name, send, whole=None, piece=None, *, data=None, can=""):
    """List a route for each reader that is given.

    `whole` reads an answer's text, `piece` that of a stream's item, and `data` an answer that has
    none, such as embeddings. `can` has more traits:

    - `tools`: it hands a tool call to its caller, as in a loop written by hand.
    - `choices`: it can ask for two.
    - `retry`: it sends again after a 503.
    - `fallback`: it tries an overloaded model first.
    """
    for reader, traits in ((whole, "text"), (piece, "text stream"), (data, "")):
        if reader:
            stream = "stream" in traits
            full_name = f"{name}, streamed" if stream else name
            _routes.append(Route(full_name, send, reader, stream, {*traits.split(), *can.split()}))


def play(all_can=""):
    """`all_can` has traits of every route, for what a framework adds nothing to.

    - `gzip`: its answers may be compressed.
    - `cut`: a stream may be cut off, and is not sent for again.
    """
    gc.freeze()  # Or each collection would go through the libraries that were just imported.
    gc.enable()
    is_guarded, only = "guarded" in sys.argv, os.environ.get("ONLY_ROUTES", "")
    chosen = [
        (name, scenario, each, f"#{row}.{column}#")
        for row, (name, scenario) in enumerate(SCENARIOS.items())
        for column, each in enumerate(_routes)
        if set(scenario.needs.split()) <= each.traits | set(all_can.split()) and only in each.name
        if is_guarded or not scenario.guards
    ]
    # One case comes before any guard has had HTTP wrapped. Each other model's first call is
    # guarded, since that is when we have learned nothing about it yet.
    chosen[1:] = sorted(chosen[1:], key=lambda case: case[0] != "allowed")
    cases = [_play(*each) for each in chosen]
    with open(sys.argv[2], "w") as file:
        json.dump({"scenarios": list(SCENARIOS), "cases": cases}, file, default=repr)


def _play(name, scenario, route, tag):
    ask = Ask(f"private {tag} {scenario.words}".strip(), route.stream, **scenario.ask or {})
    case = {"scenario": name, "route": route.name, "traits": sorted(route.traits), "tag": tag}
    asked, read, error, start = {event: [] for event in _FIELDS}, [], None, time.time_ns()
    with _guarded(scenario, asked):
        try:
            _drain(route.send(ask), read)
        except Exception as raised:
            error = raised
    return case | {
        "during": (start, time.time_ns()),
        "asked": asked,
        "text": "".join(
            str(route.text_of(each) or "") for each in read if type(each) is not _Opened
        ),
        "types": [type(each).__name__ for each in read],
        "read": repr(list(map(_in_full, read))),
        "error": error and type(error).__name__,
        "message": error and re.sub(r"\d\d+", "N", str(error)[:300]),
    }


class _Opened:
    """Marks that a stream was returned, which tells a failed call from a failed read."""


def _in_full(value):
    """google-genai's objects cut their own `repr` short."""
    return value.model_dump(warnings=False) if hasattr(value, "model_dump") else value


def _drain(result, read):
    if hasattr(result, "__next__"):  # First, since LiteLLM's sync streams pass for async too.
        read.append(_Opened())
        for each in result:
            read.append(each)
    elif inspect.isawaitable(result) or hasattr(result, "__anext__"):
        LOOP.run_until_complete(_drain_async(result, read))
    else:
        read.append(result)


async def _drain_async(result, read):
    if inspect.isawaitable(result):
        result = await result
    if not hasattr(result, "__aiter__"):
        return read.append(result)
    read.append(_Opened())
    async for each in result:
        read.append(each)
    return None


@contextlib.contextmanager
def _guarded(scenario, asked):
    with contextlib.ExitStack() as undo:
        for event, decide in (scenario.guards or {}).items():
            import otelhooks

            options = {"hold_stream": True} if scenario.holds and event == "after_llm" else {}
            options |= {"matcher": "wipe"} if event == "before_tool" else {}
            hook = otelhooks.add_hook(event, _noting(event, asked, decide), **options)
            undo.callback(otelhooks.remove_hook, hook)
        yield


def _noting(event, asked, decide):
    def guard(payload):
        asked[event].append({f: copy.deepcopy(getattr(payload, f)) for f in _FIELDS[event]})
        return decide(payload)

    return guard
