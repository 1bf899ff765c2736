"""The tool calls in a model's answer. Guards are asked about each that no seam of ours will see."""

import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from types import CodeType, FunctionType
from typing import Any

from otelhooks.core import tool_ledger
from otelhooks.core.emission import QUESTION, Emission, run_ids
from otelhooks.core.faults import unguarded
from otelhooks.core.firing import adecide, decide
from otelhooks.core.pipeline import decision_on
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.core.values import copied, differs
from otelhooks.kit.agents.arguments import converted
from otelhooks.operations.operation import operation

_AT_THE_PROVIDER = "otelhooks: the tool %s ran at the model's provider, where no guard can stop it"
_SLIPPED = (
    "otelhooks: a request has a result of the tool %s, whose guards were not asked. "
    "From now on they are asked as soon as the model calls for it"
)
_RESULT_UNSEEN = (
    "otelhooks: the model reads a result of the tool %s, which no after_tool guard has seen. "
    "Put @otelhooks.tool on it"
)


@dataclass
class WantedCall:
    """One call that a model asks for."""

    name: str
    arguments: dict[str, Any]
    id: str | None = None
    key: str | None = None
    """What identifies its result in a later request, if we will be able to read that."""
    schema: Any = None
    ran_at_provider: bool = False
    is_offered: bool = True
    """False if the request had no tool of that name. A framework answers that by itself."""


def is_asked_later(name: str, by_a_seam: Callable[[str], bool]) -> bool:
    """Whether the guards will be asked about this tool when it is about to run."""
    if name in tool_ledger.slipped:
        return False
    is_covered = name in tool_ledger.covered or by_a_seam(name)
    return is_covered or (not tool_ledger.slipped and _program_asks())


async def ask_or_expect(
    call: WantedCall, by_a_seam: Callable[[str], bool], source: str, awaited: bool
) -> dict[str, Any] | None:
    """Put a call to the guards, or note that they will be asked later. Raises `HookDenied`.

    Returns the arguments that the program must get in place of the model's, if they differ.
    """
    if not by_a_seam(call.name):
        tool_ledger.note_tool(call.name)
    guards = default.table.guards("before_tool", call.name)
    is_guarded = guards or default.table.guards("after_tool", call.name)
    if call.ran_at_provider and is_guarded:
        unguarded("before_tool", "ran_at_provider", _AT_THE_PROVIDER, call.name)
    elif is_guarded and not is_asked_later(call.name, by_a_seam):
        arguments = await _ask(call, source, awaited)
        return None if all(each.is_passive for each in guards) else arguments
    elif guards and call.key and call.is_offered:
        tool_ledger.expect(call.name, call.key)
    return None


def check_results(keys: list[str]) -> None:
    """Take the keys of the results in a request, and say if a guard has missed one of the calls."""
    for name in tool_ledger.unasked(keys):
        unguarded("before_tool", "not_asked", _SLIPPED, name)
    for name in tool_ledger.unseen(keys):
        if default.table.guards("after_tool", name):
            unguarded("after_tool", "not_asked", _RESULT_UNSEEN, name)


async def _ask(call: WantedCall, source: str, awaited: bool) -> dict[str, Any] | None:
    given = converted(call.arguments, call.schema, with_defaults=True)
    fields = {**run_ids(), "tool_name": call.name, "call_id": call.id or ""}
    question = {**fields, "tool_input": copied(given)}
    emission = Emission("before_tool", question, QUESTION, call.name, source, awaited=awaited)
    decision = await decision_on(emission, default)
    if not decision:
        raise HookDenied(decision) from decision.error
    # The program gets converted values too: "false" is true to Python, and the guard saw False.
    wanted = decision.data.tool_input
    allowed = converted(wanted, call.schema, with_defaults=True)
    sent = converted(wanted if differs(wanted, given) else call.arguments, call.schema, False)
    route = default.table.route("before_tool")
    tool_ledger.allow(fields, [(allowed, allowed), (sent, sent)], route, call.key)
    is_changed = repr(sent) != repr(call.arguments)  # To `!=`, 1 and True are the same.
    return sent if is_changed else None


def _program_asks() -> bool:
    """Whether the code that sends this request has `decide("before_tool")` or `operation("tool")`.

    We look in the modules on the stack, since the first answer comes before any such call. If the
    program then fails to ask, the next request shows it.
    """
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    modules = {id(frame.f_globals): frame.f_globals for frame in frames}
    own = {key: names for key, names in modules.items() if _uses_us(names)}
    running = [frame.f_code for frame in frames if id(frame.f_globals) in own]
    return any(map(_asks, chain(running, *map(_functions_in, own.values()))))


def _uses_us(names: dict[str, Any]) -> bool:
    ours = {id(each) for each in (sys.modules["otelhooks"], decide, adecide, operation)}
    return not ours.isdisjoint(map(id, list(names.values())))


def _functions_in(names: dict[str, Any]) -> Iterator[CodeType]:
    for value in list(names.values()):
        members = vars(value).values() if issubclass(type(value), type) else [value]
        yield from (each.__code__ for each in members if type(each) is FunctionType)


@lru_cache(maxsize=4096)
def _asks(code: CodeType) -> bool:
    names, constants = set(code.co_names), code.co_consts
    decides = names & {"decide", "adecide"} and (
        "before_tool" in constants or "BEFORE_TOOL" in names
    )
    if decides or ("operation" in names and "tool" in constants):
        return True
    return any(_asks(each) for each in constants if isinstance(each, CodeType))
