"""Edits a bus's source to time its subscribers and mark its events. Both are found by name."""

import ast
import re
from collections.abc import Iterator

from otelhooks.patching.recompile import Definition, enclose, helper
from otelhooks.rules import BusRule

_PUBLISHES = re.compile(
    r"_*(a|async_)?(publish|emit|fire|dispatch|notify|trigger|broadcast|announce|deliver"
    r"|send|post|handle|raise_event|run_(event|(hook|callback|handler)s?)"
    r"|(run|call|invoke|wait_for)_(hook|callback|handler|listener|subscriber|receiver)s)"
    r"(_\w+|[A-Z]\w*)?"
)
_TOPIC = re.compile(r"(event_?|topic_?|hook_?)?(name|type|kind|key)|topic|channel|signal")
_EVENT = re.compile(r"e|ev|evt|event|message|msg|command|cmd")

_WORDS = "callback|cb|fn|func|function|handler|listener|subscriber|observer|receiver|hook"
_FIELD = re.compile(rf"_?({_WORDS})")
_VARIABLE = re.compile(rf"(\w*_)?({_WORDS}|method|slot|sub|[fh])")
_OBSERVERS_METHOD = re.compile(r"update|notify|handle|receive|call|on_\w+")
_CONDITION = re.compile(r"filter|pred|cond|match|when")

_HANDED_OVER = {
    **dict.fromkeys(("submit", "to_thread", "run_sync", "start_soon"), 0),
    **dict.fromkeys(("call_soon", "call_soon_threadsafe"), 0),
    **dict.fromkeys(("run_in_executor", "call_later", "Thread", "Timer"), 1),
}
"""Functions that call an argument later: the one in this position, or else `target`."""


class Edits:
    """Times each call of a subscriber, and marks each method that publishes."""

    def __init__(self, rule: BusRule) -> None:
        self._rule = rule
        self._variables: set[str] = set()
        self.called: set[str] = set()
        """The names under which we have found a subscriber to be called."""

    def apply(self, function: Definition) -> None:
        if function.name in self._rule.ignore:
            return
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        self._variables = _subscriber_variables(function)
        for node in nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.NamedExpr(ast.Name(name), value):
                    if self._is_subscriber(value) and not _CONDITION.search(name):
                        self._variables.add(name)
        for node in nodes:
            if isinstance(node, ast.Call):
                self._time(node)
        if function.name in self._rule.publish or _publishes(function.name, nodes):
            about = (ast.Constant(function.name), _instance(function), *_topic(function))
            enclose(function, helper("publishing", *about))

    def _time(self, call: ast.Call) -> None:
        at = _HANDED_OVER.get(_last_name(call.func))
        if at is None:
            call.func = self._timed(call.func)
            return
        if at < len(call.args):
            call.args[at] = self._timed(call.args[at])
        for keyword in call.keywords:
            if keyword.arg == "target":
                keyword.value = self._timed(keyword.value)

    def _timed(self, node: ast.expr) -> ast.expr:
        if _last_name(node) in self._rule.ignore or not self._is_subscriber(node):
            return node
        self.called.add(_last_name(node))
        return ast.copy_location(helper("timed", node), node)

    def _is_subscriber(self, node: ast.expr) -> bool:
        if _last_name(node) in self._rule.call:
            return True
        match node:
            case ast.Name(name):
                return name in self._variables
            case ast.Attribute(holder, name) if _OBSERVERS_METHOD.fullmatch(name):
                return self._is_subscriber(holder)
            case ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
                return _FIELD.fullmatch(name) is not None
            case ast.Subscript():  # handlers[topic], or entry[1]
                return True
            case ast.Call(maker, [first, *_]) if _last_name(maker) in ("getattr", "partial"):
                return self._is_subscriber(first)
            case ast.Call(weak_reference, []):
                return self._is_subscriber(weak_reference)
        return False


def _publishes(name: str, nodes: list[ast.AST]) -> bool:
    """Whether one call of this function is one event."""
    kinds = set(map(type, nodes))
    # A `while` loop or a generator may handle many events.
    if kinds & {ast.While, ast.Yield, ast.YieldFrom}:
        return False
    if name == "__call__":  # With no loop, this is a wrapper around one subscriber.
        return bool(kinds & {ast.For, ast.comprehension})
    return _PUBLISHES.fullmatch(name) is not None


def _subscriber_variables(function: Definition) -> set[str]:
    """The variables that may hold a subscriber: loop variables, and any with a name like `cb`."""
    found = set()
    for node in ast.walk(function):
        match node:
            case ast.For(target) | ast.AsyncFor(target) | ast.comprehension(target):
                found |= {each.id for each in ast.walk(target) if isinstance(each, ast.Name)}
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.MatchAs(_, str(name)):
                found |= {name} if _VARIABLE.fullmatch(name) else set()
    return {name for name in found if not _CONDITION.search(name)}


def _instance(function: Definition) -> ast.expr:
    first = [each.arg for each in (*function.args.posonlyargs, *function.args.args)][:1]
    return ast.Name("self", ast.Load()) if first == ["self"] else ast.Constant(None)


def _topic(function: Definition) -> tuple[ast.expr, ast.expr]:
    """The function's first argument if that is the event, and whether text there is a topic.

    Other text is a message, and must not become the event's name.
    """
    arguments = function.args
    names = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    first, *rest = [name for name in names if name not in ("self", "cls")] or [""]
    has_payload = bool(rest or arguments.vararg or arguments.kwarg)
    is_topic = first in _keys(function) or _TOPIC.fullmatch(first) is not None
    if not (is_topic or _EVENT.fullmatch(first)):
        return ast.Constant(None), ast.Constant(False)
    return ast.Name(first, ast.Load()), ast.Constant(is_topic or (first == "event" and has_payload))


def _keys(function: Definition) -> Iterator[str]:
    """The variables that the function uses as keys."""
    for node in ast.walk(function):
        match node:
            case ast.Subscript(_, ast.Name(name)):
                yield name
            case ast.Call(ast.Attribute(_, "get"), [ast.Name(name), *_]):
                yield name


def _last_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
    return ""
