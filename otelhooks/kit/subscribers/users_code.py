"""Telling a user's subscribers from those that a library subscribes by itself."""

import dis
import inspect
import sys
import weakref
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from types import CodeType, GetSetDescriptorType, MemberDescriptorType, MethodType
from typing import Any, NamedTuple, TypeVar

from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress
from otelhooks.core.subscriptions import Subscriber, is_async
from otelhooks.kit.subscribers.timer import Kind
from otelhooks.patching.recompile import code_within

V = TypeVar("V")

INSTRUMENTORS = ("logfire", "openinference", "opentelemetry", "sentry_sdk")


def called_from(package: str) -> bool:
    """Whether the function that asks was called from `package`, or from that module.

    A replacement that returns stand-ins must ask, since the program may call it too. The wrapper of
    another instrumentor, such as Sentry, is looked through.
    """
    frame = sys._getframe(1).f_back
    while frame is not None:
        module = frame.f_globals.get("__name__")
        if module == package or f"{module}".startswith(f"{package}."):
            return True
        frame = frame.f_back if f"{module}".partition(".")[0] in INSTRUMENTORS else None
    return False


def asks_for_identity(function: Any, variable: str) -> bool:
    """Whether `function` has a line with both `is` and `variable`, which no stand-in could fool."""
    with suppress(Exception):  # A callable object may raise anything when asked for an attribute.
        function = inspect.unwrap(function.func if type(function) is partial else function)
        code = getattr(function, "__code__", None) or type(function).__call__.__code__
        return _has_identity_test(code, variable)
    return False


@lru_cache(maxsize=256)
def _has_identity_test(code: CodeType, variable: str) -> bool:
    tests, reads = set(), set()
    for step in (step for each in code_within(code) for step in dis.get_instructions(each)):
        line = step.positions and step.positions.lineno
        if step.opname == "IS_OP":
            tests.add(line)
        elif variable in (step.argval if type(step.argval) is tuple else [step.argval]):
            reads.add(line)
    return not tests.isdisjoint(reads)


def attributes_of(holder: object) -> Mapping[str, Any]:
    """`vars(holder)`, without running any code of the holder's, which would wake a lazy object."""
    getter = next(
        (vars(c)["__dict__"] for c in type(holder).__mro__ if "__dict__" in vars(c)), None
    )
    is_built_in = isinstance(getter, GetSetDescriptorType | MemberDescriptorType)
    return getter.__get__(holder) if getter and is_built_in else {}


class ByIdentity(dict[int, V]):
    """Values that are looked up by `id(key)`. It neither hashes a key nor keeps it alive."""

    def __init__(self) -> None:
        self._references: dict[int, object] = {}

    def remember(self, key: object, value: V) -> V:
        number = id(key)
        # Not a Python function, in which Python would drop what a signal handler raises.
        forget = [partial(table.pop, number) for table in (self, self._references)]
        # Without a weak reference we wouldn't learn when the id is reused, so remember nothing.
        with suppress(TypeError):
            self._references[number] = [weakref.ref(key, each) for each in forget]
            self[number] = value
        return value


class Known(NamedTuple):
    """What we know of a function. `subscriber` is None if the function is the library's own."""

    subscriber: Subscriber | None
    kind: Kind


def kind_of(function: object) -> Kind:
    if is_async(function):
        return "async"
    return "generator" if inspect.isgeneratorfunction(function) else "sync"


def _class_as_subscriber(cls: type) -> Subscriber:
    """A call of a class runs its `__init__`, which has no file if it was generated."""
    who, code = Subscriber.of(cls), getattr(vars(cls).get("__init__"), "__code__", None)
    if code is None or code.co_filename.startswith("<"):
        return who._replace(file=None, line=None)
    return who._replace(file=code.co_filename, line=code.co_firstlineno)


class UsersCode:
    """Recognises the user's functions: those outside the `built_in` packages.

    A library's adapter counts as the user's function that it holds in a closure variable or an
    attribute that is named in `held_as`.
    """

    def __init__(self, built_in: Iterable[str], held_as: Iterable[str]) -> None:
        self._built_in = tuple(
            f"{package}." for package in (*built_in, "otelhooks", *INSTRUMENTORS)
        )
        self._held_as = tuple(held_as)
        self._known: ByIdentity[Known] = ByIdentity()

    def about(self, function: object) -> Known:
        """Whose function this is, and of what kind. The answer is cached."""
        key = function.__func__ if type(function) is MethodType else function
        return self._known.get(id(key)) or self._known.remember(
            key, self._work_out(function) or Known(None, "sync")
        )

    @contained
    def _work_out(self, function: object) -> Known:
        """Contained, since a callable object may raise anything when asked for an attribute."""
        return Known(self._behind(function), kind_of(function))

    def _behind(self, function: Any) -> Subscriber | None:
        if callable(function) and not self._is_built_in(function):
            is_class = issubclass(type(function), type)
            return _class_as_subscriber(function) if is_class else Subscriber.of(function)
        code = getattr(function, "__code__", None)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True) if code else ()
        held = next((cell for name, cell in cells if name in self._held_as), None)
        if held is not None:
            return self._behind(held.cell_contents)
        attributes = attributes_of(function)
        name = next((name for name in self._held_as if name in attributes), None)
        return None if name is None else self._behind(attributes[name])

    def _is_built_in(self, function: Any) -> bool:
        while isinstance(function, partial):
            function = function.func
        module = getattr(inspect.unwrap(function), "__module__", None)
        return f"{module}.".startswith(self._built_in)
