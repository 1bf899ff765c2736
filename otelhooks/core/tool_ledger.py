"""Which tool calls a model has asked for, and whether the guards were asked about each.

The model's next request carries the results, and so shows which tools really ran. A result for a
call that no guard was asked about means that the call slipped past our seams.

At exit, we also name each guard that was never asked, if it may have missed something.
"""

import atexit
import re
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.registry import default
from otelhooks.core.values import MIB, copied, differs, weight

_MAX_CALLS = 1000
_MAX_BYTES = 32 * MIB
"""Past this, the oldest allowed calls are forgotten, and the guards are asked about them again."""
_MAX_WAIT = 900.0
"""After this many seconds we stop looking for a call's result: its conversation was abandoned."""
_MAX_TOOLS = 20

covered: set[str] = set()
"""The tools that ask the guards themselves when they are called, as those with `@tool` do."""
slipped: set[str] = set()
"""The tools that have run unguarded. From then on, guards are asked at the model's answer."""
_tools: dict[str, None] = {}
"""The names of the first few tools that we have seen, in order."""
_uncovered: list[str] = []
"""For each imported framework that we don't cover, what that means for guards."""


@dataclass(eq=False)
class _Awaited:
    """A call whose guards are still to be asked, by a seam that we expect to see it."""

    name: str
    key: str
    """What identifies the call in a later request: its id, or else its name and arguments."""
    is_asked: bool = False
    """Guards were asked about a call of this name, by a seam that doesn't know the id."""
    since: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class _Allowed:
    """A call that the guards have allowed, and that has yet to run."""

    name: str
    call_id: str | None
    session_id: str | None
    guards: object
    arguments: list[tuple[Any, Any]]
    """Each form in which the call may come back, and the arguments that it is then to run with."""
    key: str | None
    size: int
    since: float = field(default_factory=time.monotonic)


# Each step on a deque is atomic, so threads need no lock. Loops go over a copy.
_awaited: deque[_Awaited] = deque(maxlen=_MAX_CALLS)
_allowed: deque[_Allowed] = deque(maxlen=_MAX_CALLS)
_settled: deque[tuple[str, str]] = deque(maxlen=_MAX_CALLS)
"""The id and the name of each call that has been settled by its id."""


def expect(name: str, key: str) -> None:
    """Record a model's call of a guarded tool, about which a later seam should ask the guards."""
    _awaited.append(_Awaited(name, key))


def settle(name: str, call_id: str | None) -> None:
    """Stop expecting a call: its guards have been asked, or it was answered without running."""
    if not (calls := _awaited.copy()):
        return
    is_repeated = call_id in dict(_settled.copy())
    call = next((each for each in calls if each.key == call_id), None)
    if call_id:
        _settled.append((call_id, call.name if call else name))
    if call:
        _remove(_awaited, call)
        if not call.is_asked:
            return
        name = call.name  # That mark was meant for another call of the name.
    elif is_repeated:  # It must not be put down to another call of the name.
        return
    for call in calls:
        if not call.is_asked and _letters(call.name).endswith(_letters(name)):
            call.is_asked = True
            return


def note_asked(name: str, call_id: str | None) -> None:
    """Record that the default registry's guards are being asked about a call."""
    if _awaited:
        settle(name, call_id)
    if name not in _tools:
        note_tool(name)


def awaits_results() -> bool:
    """Whether it is worth reading a request for its results."""
    oldest = time.monotonic() - _MAX_WAIT
    calls: list[_Awaited | _Allowed] = [*_awaited.copy(), *_allowed.copy()]
    return any(each.key and each.since > oldest for each in calls)


def unseen(keys: Collection[str]) -> list[str]:
    """The tools among a request's results that were allowed at the answer, and met no seam."""
    return [each.name for each in _allowed.copy() if each.key in keys and _remove(_allowed, each)]


def unasked(keys: Collection[str]) -> list[str]:
    """The tools among a request's results that slipped past the seam that should have asked."""
    results, names = set(keys), []
    for call in _awaited.copy():
        # Some servers number their calls, so the result may be another conversation's.
        if call.key not in results or (call.key, call.name) in _settled.copy():
            continue
        results.remove(call.key)
        _remove(_awaited, call)
        if call.is_asked:
            continue
        # With no ids, a question may have been put down to another conversation's call.
        if other := next((c for c in _awaited.copy() if c.is_asked and c.name == call.name), None):
            other.is_asked = False
        else:
            names.append(call.name)
    slipped.update(names)
    return names


def allow(
    call: Any, arguments: list[tuple[Any, Any]], guards: object, key: str | None = None
) -> None:
    """Remember an allowed call, so that the seam at which it runs need not ask again.

    A call with a `key` is one in a model's answer. One without has paused for a person.
    """
    ids = call.get("call_id") or None, call.get("session_id")
    newest = _Allowed(call["tool_name"], *ids, guards, copied(arguments), key, weight(arguments))
    room = _MAX_BYTES - newest.size
    for older in reversed(_allowed.copy()):
        if (room := room - older.size) < 0:
            _remove(_allowed, older)
    _allowed.append(newest)


def take_allowed(call: Any, guards: object) -> dict[str, Any] | None:
    """The arguments to run with, if these very guards have allowed this call. It holds once."""
    call_id, session_id = call.get("call_id") or None, call.get("session_id")
    for permit in _allowed.copy():
        # A seam may not know the model's id. A paused call with none is known by its session.
        is_the_call = permit.call_id == call_id if call_id else bool(permit.key or session_id)
        about = (permit.name, permit.guards, permit.session_id)
        if not is_the_call or about != (call.get("tool_name"), guards, session_id):
            continue
        for given, allowed in permit.arguments:
            if not differs(given, call.get("tool_input")) and _remove(_allowed, permit):
                return dict(allowed)
    return None


def note_uncovered(why: str) -> None:
    """Record that the program has imported a framework that we don't cover."""
    _uncovered.append(why)
    _check_at_exit()


def note_tool(name: str) -> None:
    """Record that the program has run this tool, or that a model has asked it to."""
    if name not in _tools and len(_tools) < _MAX_TOOLS:
        _tools[name] = None
        _check_at_exit()


@cache
def _check_at_exit() -> None:
    atexit.register(_warn_of_idle_guards)


def _warn_of_idle_guards() -> None:
    for event in ("before_llm", "before_tool", "after_tool"):
        for hook in default.table.route(event):
            if hook.event != event or hook.observe or hook.was_asked:
                continue
            why = _uncovered[0] if _uncovered and event != "after_tool" else None
            pattern, known = hook.matcher, (*_tools, *covered)
            if event != "before_llm" and pattern and _tools and not any(map(pattern.match, known)):
                why = f"Its matcher {pattern.pattern!r} fits none of the tools: {', '.join(_tools)}"
            if why:
                name = hook.subscriber.name
                warn_once(name, "otelhooks: the guard %s was never asked. %s", name, why)


def _remove(calls: deque[Any], call: object) -> bool:
    with suppress(ValueError, IndexError):  # Another thread was first.
        calls.remove(call)
        return True
    return False


def _letters(name: str) -> str:
    """The name without punctuation, which a framework may change when it tells the model."""
    return re.sub(r"[\W_]", "", name).lower()
