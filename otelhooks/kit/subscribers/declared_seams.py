"""Works out the seams of a `Receivers` or `Hooks` declaration."""

import inspect
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from otelhooks.core import probes
from otelhooks.core.faults import contained, internal_error
from otelhooks.core.interrupts import let_through
from otelhooks.kit.subscribers import containers
from otelhooks.kit.subscribers.containers import Time
from otelhooks.kit.subscribers.signal_names import sentinel_name, signal_name
from otelhooks.kit.subscribers.stand_ins import CountedEvent, Subscribers
from otelhooks.kit.subscribers.users_code import called_from
from otelhooks.kit.subscribers.wrapping import (
    Args,
    Kwargs,
    as_function,
    check_is_plain,
    of_the_same_kind,
    position,
    reader,
)
from otelhooks.patching import introspect
from otelhooks.patching.engine import Missing
from otelhooks.patching.proxies import Wrapper, without_stand_ins, wrapper_of
from otelhooks.patching.recompile import code_within
from otelhooks.patching.seams import Seam

if TYPE_CHECKING:
    from otelhooks.kit.subscribers.declarations import Subscribed

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Names = str | Iterable[str]

_NOTHING_TO_SET = nullcontext()


def as_names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


class DeclaredSeams:
    """The seams of one declaration. Each `_replace_` method makes what takes a function's place."""

    def __init__(self, declared: "Subscribed", subscribers: Subscribers, are_counted: bool) -> None:
        self._declared, self._subscribers, self._are_counted = declared, subscribers, are_counted
        self._module, _, self._class = declared.target.partition(":")
        self._held_as = as_names(declared.held_as)
        self._current: ContextVar[Time | None] = ContextVar(declared.target, default=None)
        """For `applied_by`: how to time the subscribers of the event that is being sent."""
        self._options = {
            name: value
            for name in ("judge", "inner", "later", "fails_open", "is_frequent")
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
        makers |= dict.fromkeys(as_names(declared.called_by), self._replace_caller)
        everywhere = not self._class
        found = [seam(n, make, everywhere=everywhere, is_plain=True) for n, make in makers.items()]
        if declared.applied_by:  # Not everywhere: it may be another library's function.
            found.append(seam(declared.applied_by, self._replace_applier, is_plain=True))
        return found

    def _choose_method(self, name: str, function: Any) -> Wrapper | None:
        declared = self._declared
        if not (re.fullmatch(declared.methods or "", name) and self._subscribers.times(function)):
            return None
        about = declared.event(name) if callable(declared.event) else declared.name or name
        return lambda method, _, args, kwargs: self._time_for(about)(method)(*args, **kwargs)

    def _replace_lister(self, original: Any) -> Any:
        check_is_plain(original)
        timing = self._timing(original)

        def lister(*args: Any, **kwargs: Any) -> Any:
            found = original(*args, **kwargs)
            # The program, and a subclass of its own, get the real subscribers.
            if not called_from(self._module) or (time := timing(args, kwargs)) is None:
                return found
            return containers.timed_within(time, self._held_as, found)

        return lister

    def _replace_applier(self, original: Any) -> Any:
        """The call of `original` is timed as that of the subscriber, which gets no stand-in."""
        check_is_plain(original)
        call, at = (as_function(original), 1) if self._class else (original, 0)

        def applier(*args: Any, **kwargs: Any) -> Any:
            time = self._current.get()
            if time is not None and at < len(args) and (timed := time(args[at])) is not args[at]:
                return wrapper_of(timed)(call, None, args, kwargs)
            return call(*args, **kwargs)

        is_async = inspect.iscoroutinefunction(original)
        return of_the_same_kind(original, applier) if is_async else applier

    def _sending(self, time: Time | None) -> AbstractContextManager[object]:
        return _NOTHING_TO_SET if time is self._current.get() else _Setting(self._current, time)

    def _replace_caller(self, original: Any) -> Any:
        check_is_plain(original)
        declared = self._declared
        if declared.listed_by:
            return of_the_same_kind(original, original, finish=_with_real_receivers)
        call = as_function(original) if self._class else original
        if declared.swapped:
            return of_the_same_kind(original, call, block=self._swapping)
        timing = self._timing(original)
        if declared.applied_by:
            return of_the_same_kind(original, call, block=lambda *it: self._sending(timing(*it)))
        give = self._to_attribute(original) if declared.kept_in else self._to_argument(original)

        def caller(*args: Any, **kwargs: Any) -> Any:
            try:
                if (time := timing(args, kwargs)) is not None:
                    args, kwargs = give(time, args, kwargs) or (args, kwargs)
                return call(*args, **kwargs)
            finally:
                del args, kwargs  # As in `of_the_same_kind`.

        finish = containers.with_real if declared.kept_in else None
        return of_the_same_kind(original, caller, finish=finish)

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
        at = position(original, name)

        def give(time: Time, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs] | None:
            change = partial(containers.timed_within, time, self._held_as)
            if name in kwargs:
                return args, {**kwargs, name: change(kwargs[name])}
            if at is not None and at < len(args):
                return (*args[:at], change(args[at]), *args[at + 1 :]), kwargs
            return None

        return give

    def _swapping(self, args: Args, kwargs: Kwargs) -> AbstractContextManager[object]:
        places = []
        for path in as_names(self._declared.swapped) if probes.active else ():
            owner, _, name = path.rpartition(".")
            holder = contained(introspect.field)(args[0], owner) if owner else args[0]
            time = self._time_for(self._declared.name or name, counts=False)
            places.append((holder, name, time))
        return containers.swapped(places)

    def _timing(self, original: Any) -> Callable[[Args, Kwargs], Time | None]:
        """Reads the event from the arguments of `original`. It gives None to time nothing."""
        declared = self._declared
        when = reader(original, declared.when) if declared.when else None
        place = declared.kept_in or declared.passed_as or original.__name__
        place = original.__name__ if place == "self" else place
        default = declared.name or place.rpartition(".")[2].strip("_")
        read = reader(original, declared.event) if declared.event else None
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

        If the event is `self`, a part of it or a bare `object()`, that is a signal, and goes by its
        variable.
        """
        event = self._declared.event
        are_public = self._declared.names_are_public
        is_private = (lambda _: False) if are_public else self._subscribers.is_private
        is_signal = isinstance(event, str) and event.partition(".")[0] == "self"
        has_sender = "sender" in introspect.parameters(original)
        sender = reader(original, "sender") if has_sender else lambda *_: None

        def rename(about: Any, args: Args, kwargs: Kwargs) -> object:
            if type(about) is object:
                return sentinel_name(about)
            is_missing = event == "self" or about is None or (type(about) is str and not about)
            if not (is_missing or is_private(about)):
                return about
            return signal_name(args[0], sender(args, kwargs)) if is_signal else "emit"

        return rename

    def _time_for(self, about: object, counts: bool = True) -> Time:
        """`about` is what the declaration's `event` has given: a name, or the event itself."""
        declared, subscribers, fixed = self._declared, self._subscribers, self._options
        event = subscribers.counted(about, counts=counts) if self._are_counted else about
        if declared.options is None and not declared.yields:
            if not fixed and isinstance(event, CountedEvent):
                return partial(subscribers.timed_quickly, event)
            return partial(subscribers.timed, event, **fixed)

        def time(function: Any) -> Any:
            if probes.active is None or not subscribers.times(function):
                return function
            try:
                return self._stand_in(event, about, function)
            except Exception as fault:
                internal_error("the options of a library's hook", fault)
                return function

        return time

    def _stand_in(self, event: object, about: object, function: Any) -> Any:
        declared, options = self._declared, dict(self._options)
        if declared.yields and isinstance(event, CountedEvent):
            # The timer follows a hook's generator, and never that of a counted event's subscriber.
            if event.uncounted:
                event.count()
            event, options["is_frequent"] = about, True
        if declared.options is not None:
            options |= declared.options(about, function)
        return self._subscribers.timed(event, function, **options)


class _Setting:
    """A block in which a context variable has a value. It is quicker than a generator."""

    def __init__(self, variable: ContextVar[Any], value: object) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *_: object) -> None:
        try:
            self._variable.reset(self._token)
        except ValueError as error:  # An abandoned coroutine is closed in another context.
            let_through(error)


def _with_real_receivers(_: object, result: Any) -> Any:
    return without_stand_ins(result) if result and type(result) is list else result
