"""`Receivers` and `Hooks`: declarations of where a library keeps and calls its subscribers."""

import inspect
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, ClassVar

from otelhooks.core import probes
from otelhooks.core.faults import contained, internal_error
from otelhooks.core.probes import Outcome
from otelhooks.kit.calls.invocation import Reading
from otelhooks.kit.subscribers import containers
from otelhooks.kit.subscribers.containers import Time
from otelhooks.kit.subscribers.signal_names import signal_name
from otelhooks.kit.subscribers.stand_ins import CountedEvent, Subscribers
from otelhooks.kit.subscribers.timer import Judge
from otelhooks.kit.subscribers.users_code import called_from
from otelhooks.patching import introspect
from otelhooks.patching.engine import Missing
from otelhooks.patching.proxies import Wrapper, without_stand_ins
from otelhooks.patching.recompile import code_within
from otelhooks.patching.seams import Declaration, Integration, Seam

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Names = str | Iterable[str]
Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_PLACES = ("listed_by", "kept_in", "passed_as", "methods", "swapped")
_PATH = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


@dataclass(frozen=True)
class _Subscribed(Declaration):
    """What `Receivers` and `Hooks` share. docs/reference/kit-subscribers.md has the keywords."""

    target: str
    _: KW_ONLY
    listed_by: str | None = None
    kept_in: str | None = None
    passed_as: str | None = None
    methods: str | None = None
    swapped: Names = ()
    called_by: Names = ()
    event: Reading | None = None
    name: str | None = None
    when: Reading | None = None
    built_in: Names | None = None
    held_as: Names = ("func", "handler")
    control_flow: Mapping[str, Outcome] = field(default_factory=dict)
    judge: Judge | None = None
    inner: str | int | None = None
    fails_open: bool = False
    is_frequent: bool = False
    options: Callable[[Any, Any], Mapping[str, Any]] | None = None

    _are_counted: ClassVar[bool]

    def __post_init__(self) -> None:
        if mistake := next(self._mistakes(), None):
            raise ValueError(f"{type(self).__name__}({self.target!r}): {mistake}")

    def _mistakes(self) -> Iterator[str]:
        if not re.fullmatch(rf"{_PATH}(:[\w.|]+)?", self.target):
            yield "write the target as pkg.module:Class, or pkg.module for its functions"
        places = [each for each in _PLACES if getattr(self, each)]
        if len(places) != 1:
            yield f"say where the subscribers are with exactly one of {', '.join(_PLACES)}"
        if places[0] in ("kept_in", "passed_as", "swapped") and not self.called_by:
            yield f"{places[0]} needs called_by, the functions that call the subscribers"
        if places[0] in ("kept_in", "methods", "swapped") and ":" not in self.target:
            yield f"{places[0]} needs a class as its target: pkg.module:Class"
        if self.methods and (self.called_by or self.when or isinstance(self.event, str)):
            yield "methods takes neither called_by, when, nor a path as its event"
        if self.swapped and (self.event or self.when):
            yield "swapped takes neither event nor when, since its stand-ins serve many events"
        if self.event and self.name:
            yield "give event or name, not both"
        paths = [self.listed_by, self.kept_in, self.passed_as, *_names(self.swapped)]
        paths += [each for each in (self.event, self.when) if not callable(each)]
        for path in [*paths, *_names(self.called_by)]:
            if path is not None and not (isinstance(path, str) and re.fullmatch(_PATH, path)):
                yield f"{path!r} is neither a name nor a dotted path"
        for each in ("judge", "options"):
            if not (getattr(self, each) is None or callable(getattr(self, each))):
                yield f"{each} is a function, not {getattr(self, each)!r}"
        try:
            re.compile(self.methods or "")
        except re.error as error:
            yield f"methods is no regular expression: {error}"

    def seams(self, integration: Integration) -> list[Seam]:
        packages = [package.partition(".")[0] for package in integration.packages]
        subscribers = Subscribers(
            integration.name,
            packages if self.built_in is None else _names(self.built_in),
            held_as=_names(self.held_as),
            control_flow={**integration.control_flow, **self.control_flow},
        )
        return _Site(self, subscribers, self._are_counted).seams()


class Receivers(_Subscribed):
    """An event system's subscribers. They are many and quick, so only slow ones get a span."""

    _are_counted = True


class Hooks(_Subscribed):
    """A framework's hooks, callbacks, guardrails or middleware. Each call gets a span."""

    _are_counted = False


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


class _Site:
    """The seams of one declaration. Each `_replace_` method makes what takes a function's place."""

    def __init__(self, declared: _Subscribed, subscribers: Subscribers, are_counted: bool) -> None:
        self._declared, self._subscribers, self._are_counted = declared, subscribers, are_counted
        self._module, _, self._class = declared.target.partition(":")
        self._held_as = _names(declared.held_as)
        self._options = {
            name: value
            for name in ("judge", "inner", "fails_open", "is_frequent")
            if (value := getattr(declared, name)) is not None and value is not False
        }

    def seams(self) -> list[Seam]:
        declared = self._declared
        seam = partial(Seam, declared.target, only_times=self._are_counted)
        if declared.methods:
            return [seam("__init_subclass__", self._choose_method, in_subclasses=True)]
        makers: dict[str, Callable[[Any], Any]] = {}
        if declared.listed_by:
            makers[declared.listed_by] = self._replace_lister
        makers |= dict.fromkeys(_names(declared.called_by), self._replace_caller)
        everywhere = not self._class
        return [seam(n, make, everywhere=everywhere, is_plain=True) for n, make in makers.items()]

    def _choose_method(self, name: str, function: Any) -> Wrapper | None:
        declared = self._declared
        if not (re.fullmatch(declared.methods or "", name) and self._subscribers.times(function)):
            return None
        about = declared.event(name) if callable(declared.event) else declared.name or name
        return lambda method, _, args, kwargs: self._time_for(about)(method)(*args, **kwargs)

    def _replace_lister(self, original: Any) -> Any:
        _check_is_plain(original)
        timing = self._timing(original)

        def lister(*args: Any, **kwargs: Any) -> Any:
            found = original(*args, **kwargs)
            # The program, and a subclass of its own, get the real subscribers.
            if not called_from(self._module) or (time := timing(args, kwargs)) is None:
                return found
            return containers.timed_within(time, self._held_as, found)

        return lister

    def _replace_caller(self, original: Any) -> Any:
        _check_is_plain(original)
        declared = self._declared
        if declared.listed_by:
            return _of_the_same_kind(original, original, finish=_with_real_receivers)
        call = partial(_call_method, original) if self._class else original
        if declared.swapped:
            return _of_the_same_kind(original, call, block=self._swapping)
        timing = self._timing(original)
        give = self._to_attribute(original) if declared.kept_in else self._to_argument(original)

        def caller(*args: Any, **kwargs: Any) -> Any:
            if (time := timing(args, kwargs)) is not None:
                args, kwargs = give(time, args, kwargs) or (args, kwargs)
            return call(*args, **kwargs)

        finish = containers.with_real if declared.kept_in else None
        return _of_the_same_kind(original, caller, finish=finish)

    def _to_attribute(self, original: Any) -> Callable[..., tuple[Args, Kwargs] | None]:
        """The method runs on an overlay of `self`, in which the attribute holds stand-ins."""
        path = str(self._declared.kept_in).split(".")
        code = inspect.unwrap(original).__code__
        if path != ["self"] and not any(path[0] in each.co_names for each in code_within(code)):
            raise Missing(f"its {original.__name__} does not read self.{path[0]}")

        def give(time: Time, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
            return (containers.overlaid(args[0], path, time, self._held_as), *args[1:]), kwargs

        return give

    def _to_argument(self, original: Any) -> Callable[..., tuple[Args, Kwargs] | None]:
        name = str(self._declared.passed_as)
        at = _position(original, name)

        def give(time: Time, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs] | None:
            change = partial(containers.timed_within, time, self._held_as)
            if name in kwargs:
                return args, {**kwargs, name: change(kwargs[name])}
            if at is not None and at < len(args):
                return (*args[:at], change(args[at]), *args[at + 1 :]), kwargs
            return None

        return give

    def _swapping(self, args: Args) -> AbstractContextManager[object]:
        places = []
        for path in _names(self._declared.swapped) if probes.active else ():
            owner, _, name = path.rpartition(".")
            holder = contained(introspect.field)(args[0], owner) if owner else args[0]
            time = self._time_for(self._declared.name or name, counts=False)
            places.append((holder, name, time))
        return containers.swapped(places)

    def _timing(self, original: Any) -> Callable[[Args, Kwargs], Time | None]:
        """Reads the event from the arguments of `original`. It gives None to time nothing."""
        declared = self._declared
        when = _reader(original, declared.when) if declared.when else None
        place = declared.kept_in or declared.passed_as or original.__name__
        place = original.__name__ if place == "self" else place
        default = declared.name or place.rpartition(".")[2].strip("_")
        read = _reader(original, declared.event) if declared.event else None
        rename = self._renaming(original) if self._are_counted else None

        def timing(args: Args, kwargs: Kwargs) -> Time | None:
            try:
                if probes.active is None or (when is not None and not when(args, kwargs)):
                    return None
                if read is None:
                    return self._time_for(default)
                about = read(args, kwargs)
                if rename is not None:
                    about = rename(about, args, kwargs)
                return self._time_for(default if about is None else about)
            except Exception as fault:
                internal_error("the event of a library's subscribers", fault)
                return None

        return timing

    def _renaming(self, original: Any) -> Callable[[Any, Args, Kwargs], object]:
        """Renames an event system's event if it has no name, or the settings keep that private.

        If the event is `self` or a part of it, that is a signal, and goes by its variable.
        """
        event, is_private = self._declared.event, self._subscribers.is_private
        is_signal = isinstance(event, str) and event.partition(".")[0] == "self"
        has_sender = "sender" in introspect.parameters(original)
        sender = _reader(original, "sender") if has_sender else lambda *_: None

        def rename(about: Any, args: Args, kwargs: Kwargs) -> object:
            is_missing = event == "self" or about is None or (type(about) is str and not about)
            if not (is_missing or is_private(about)):
                return about
            return signal_name(args[0], sender(args, kwargs)) if is_signal else "emit"

        return rename

    def _time_for(self, about: object, counts: bool = True) -> Time:
        """`about` is what the declaration's `event` has given: a name, or the event itself."""
        subscribers, fixed, more = self._subscribers, self._options, self._declared.options
        event = subscribers.counted(about, counts=counts) if self._are_counted else about
        if more is None and not fixed and isinstance(event, CountedEvent):
            return partial(subscribers.timed_quickly, event)
        if more is None:
            return partial(subscribers.timed, event, **fixed)

        def time(function: Any) -> Any:
            if probes.active is None or not subscribers.times(function):
                return function
            try:
                return subscribers.timed(event, function, **{**fixed, **more(about, function)})
            except Exception as fault:
                internal_error("the options of a library's hook", fault)
                return function

        return time


def _check_is_plain(original: Any) -> None:
    if not inspect.isfunction(original):
        raise Missing(f"a {type(original).__name__} can't be wrapped: it is no Python function")


def _position(function: Any, name: str) -> int | None:
    """Where the parameter is among the positional arguments, if it can be there at all."""
    found = introspect.parameters(function)
    if name not in found:
        if inspect.Parameter.VAR_KEYWORD in introspect.variadic_names(function).values():
            return None
        raise Missing(f"its {function.__name__} has no parameter {name}, only {', '.join(found)}")
    return None if found[name].kind is inspect.Parameter.KEYWORD_ONLY else list(found).index(name)


def _reader(function: Any, reading: Reading) -> Callable[[Args, Kwargs], Any]:
    """As `Invocation.read` for the calls of `function`, but worked out once, for speed."""
    if callable(reading):
        readers = {name: _reader(function, name) for name in introspect.parameters(reading)}
        return lambda args, kwargs: reading(**{k: v(args, kwargs) for k, v in readers.items()})
    name, _, rest = reading.partition(".")
    at = _position(function, name)

    def read(args: Args, kwargs: Kwargs) -> Any:
        value = args[at] if at is not None and at < len(args) else kwargs.get(name)
        if not rest:
            return value
        if "." in rest or hasattr(value, "keys"):
            return introspect.field(value, rest)
        return getattr(value, rest, None)  # As `field` would, and quicker.

    return read


def _call_method(method: Any, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Bind it first, since it may be another seam's wrapper, which must be told the instance."""
    return method.__get__(instance)(*args, **kwargs)


def _with_real_receivers(_: object, result: Any) -> Any:
    return without_stand_ins(result) if result and type(result) is list else result


def _of_the_same_kind(
    original: Any,
    call: Callable[..., Any],
    finish: Callable[[Any, Any], Any] | None = None,
    block: Callable[[Args], AbstractContextManager[object]] = nullcontext,
) -> Any:
    """A function that is sync, async or a generator as `original` is, and does what `call` does.

    That happens inside `block(args)`. Its result goes through `finish(first argument, result)`.
    """

    def function(*args: Any, **kwargs: Any) -> Any:
        with block(args):
            result = call(*args, **kwargs)
        return finish(args[0] if args else None, result) if finish else result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with block(args):
            result = await call(*args, **kwargs)
        return finish(args[0] if args else None, result) if finish else result

    def generator(*args: Any, **kwargs: Any) -> Any:
        with block(args):
            return (yield from call(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with block(args):
            async with aclosing(call(*args, **kwargs)) as items:
                async for item in items:
                    yield item

    if inspect.iscoroutinefunction(original):
        return coroutine
    if inspect.isgeneratorfunction(original):
        return generator
    return async_generator if inspect.isasyncgenfunction(original) else function
