"""What a publishing method's code tells us: where it may keep subscribers, and what it calls."""

import dis
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import CodeType, FrameType, FunctionType, MemberDescriptorType
from typing import Any

from wrapt import FunctionWrapper

from otelhooks.core.faults import warn_once
from otelhooks.patching.buses.home_made.places import Place
from otelhooks.rules import BusRule

_CALLS = re.compile(r"_?(call(back)?|cb|fn|func(tion)?|handler?|listener|notify|update|on_\w+)")
_FUNCTIONS = (FunctionType, FunctionWrapper, classmethod, staticmethod)


class Survey:
    """Of one publishing method, with the bus's other functions that it names, and so on."""

    def __init__(self, kind: type, function: Any, rule: BusRule) -> None:
        function = inspect.unwrap(function)
        file = function.__code__.co_filename
        beside = {k: v for k, v in function.__globals__.copy().items() if _is_from(file, v)}
        spaces = [*(vars(cls) for cls in kind.__mro__ if cls.__module__ != "builtins"), beside]
        self.method: str = function.__name__
        self._root = function.__code__
        self._codes = _reach(self._root, spaces)
        names = {name for code in self._codes for name in code.co_names}
        self.calls = rule.call or tuple(filter(_CALLS.fullmatch, sorted(names)))
        """What is called on a subscriber that is an object, such as an observer or a record."""
        self.names = rule.subscribers or tuple(sorted(names))
        """The variables that may hold subscribers."""
        self.holds_subscribers = dict.fromkeys(rule.subscribers, True)
        """What we have found out so far about each of those."""
        self._kind, self._globals = kind, function.__globals__
        if why := _unsafe(self._codes, spaces[:-1] or spaces):
            message = "otelhooks: the subscribers of %s are not timed, as %s"
            warn_once(self._root, message, function.__qualname__, why)
            self.names = ()

    def places(self, bus: object) -> Iterator[Place]:
        """Each of `names`, where this bus would find it: in itself, its class or its module."""
        own = {} if isinstance(bus, type) else getattr(bus, "__dict__", {})
        for name in self.names:
            if self.holds_subscribers.get(name) is False:
                continue
            cls = next((each for each in self._kind.__mro__ if name in vars(each)), None)
            if name in own:
                yield Place(name, own.get, own.__setitem__)
            elif cls and type(vars(cls)[name]) is MemberDescriptorType and bus is not self._kind:
                if hasattr(bus, name):  # A slot.
                    yield Place(name, partial(getattr, bus), partial(object.__setattr__, bus))
            elif cls:
                yield Place(name, vars(cls).get, partial(type.__setattr__, cls))
            elif name in self._globals:
                yield Place(name, self._globals.get, self._globals.__setitem__)

    def is_publishing(self, frame: FrameType | None) -> bool:
        """Whether `frame` is the method's, or a helper's with no subscriber between the two."""
        while frame is not None and frame.f_code in self._codes:
            if frame.f_code is self._root:
                return True
            frame = frame.f_back
        return False


def _reach(root: CodeType, spaces: list[Mapping[str, Any]]) -> set[CodeType]:
    found, todo = set(), [root]
    while todo:
        if (code := todo.pop()) not in found:
            found.add(code)
            todo += [each for each in code.co_consts if isinstance(each, CodeType)]
            todo += _codes(space.get(name) for space in spaces for name in code.co_names)
    return found


def _codes(members: Iterable[Any]) -> Iterator[CodeType]:
    for member in members:
        if issubclass(type(member), property):
            member = member.fget
        if issubclass(type(member), _FUNCTIONS) and inspect.isfunction(f := inspect.unwrap(member)):
            yield f.__code__


def _is_from(file: str, value: object) -> bool:
    return any(code.co_filename == file for code in _codes([value]))


def _unsafe(reach: set[CodeType], spaces: list[Mapping[str, Any]]) -> str | None:
    """Why the bus would notice a stand-in or a view."""
    steps = (step for code in reach for step in dis.get_instructions(code))
    if any(step.opname == "LOAD_GLOBAL" and step.argval == "id" for step in steps):
        return "it calls id(), which would tell a subscriber from its stand-in"
    everything = _codes(member for space in spaces for member in list(space.values()))
    if any("heappush" in code.co_names for code in everything):
        return "the bus uses heapq, which takes nothing but a real list"
    return None
