"""The way in to the timer: stand-ins for a library to call in place of its users' subscribers."""

import inspect
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from enum import Enum
from operator import attrgetter
from types import MethodType
from typing import Any, Literal

from otelhooks.core import probes
from otelhooks.core.emission import Emission, Policy
from otelhooks.core.interrupts import let_through
from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.kit.subscribers.events import LibraryEvent
from otelhooks.kit.subscribers.teardowns import in_halves
from otelhooks.kit.subscribers.timer import (
    Judge,
    Later,
    Timer,
    TimerOptions,
    Verdict,
    nested,
    usual_verdict,
)
from otelhooks.kit.subscribers.users_code import ByIdentity, UsersCode, kind_of
from otelhooks.patching.introspect import label
from otelhooks.patching.proxies import Overlay, StandIn, Wrapper, without_stand_in, wrapper_of

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

MAX_EVENTS = 200
"""A cap on event names, which may have ids in them and would use up the metrics' series."""


def _allow_exhaustion(_: object, error: BaseException | None) -> Verdict | None:
    return Verdict("allow") if isinstance(error, StopIteration | StopAsyncIteration) else None


_UNTIL_EXHAUSTED = TimerOptions(judge=_allow_exhaustion)


class Subscribers:
    """Times the functions that a library's users have subscribed to it.

    Functions of the `built_in` packages are left out, unless they hold a user's function under a
    name in `held_as`. `control_flow` names the exceptions that are no errors, with what each means.
    """

    def __init__(
        self,
        source: str,
        built_in: Iterable[str] = (),
        *,
        held_as: Iterable[str] = (),
        control_flow: Mapping[str, Outcome] = {},
        keeps_current_span: bool = False,
    ) -> None:
        self._source, self._policy = source, Policy(keeps_current_span=keeps_current_span)
        self._about = UsersCode(built_in, held_as).about
        self._control_flow = control_flow
        self._frequent: dict[str, Emission] = {}
        self._others: dict[str, Emission] = {}

    def timed(
        self,
        event: object,
        function: Any,
        judge: Judge | None = None,
        *,
        subscriber: Callable[..., Any] | str | None = None,
        inner: str | int | None = None,
        enforced: bool = True,
        fails_open: bool = False,
        is_frequent: bool = False,
        nests: bool = True,
        alone: bool = False,
        wraps: bool = False,
        later: Later | None = None,
    ) -> Any:
        """A stand-in for the library to call, or `function` itself if it is not to be timed.

        `event` is a name, a `CountedEvent` or a `LibraryEvent`. docs/reference/kit-subscribers.md
        has the options.
        """
        if probes.active is None:
            return function
        if subscriber is None:
            who, kind = self._about(function)
        elif isinstance(subscriber, str):
            who, kind = Subscriber(subscriber, "command"), kind_of(function)
        else:
            who, kind = Subscriber.of(subscriber), kind_of(function)
        if who is None:
            return function
        uncounted = denials = None
        if type(event) is CountedEvent:
            emission, uncounted = event.emission, event.uncounted
            kind = "sync" if kind == "generator" else kind  # The program may get its generator.
        elif isinstance(event, LibraryEvent):
            emission, denials = event.emission, event.denials
        else:
            emission = self._emission(event, is_frequent)
        kind = "generator" if wraps and kind == "sync" else kind
        is_adapter = subscriber is not None
        options = TimerOptions(
            kind, judge, inner, enforced, fails_open, nests, alone, denials, is_adapter, later
        )
        timer = Timer(emission, who, self._control_flow, uncounted, options)
        return stand_in_for(function, timer.run, kind == "async")

    def counted(self, name: object, *, counts: bool = True) -> "CountedEvent":
        """One event of an event system. It is counted when it first reaches a timed subscriber."""
        emission = (type(name) is str and self._frequent.get(name)) or self._emission(name, True)
        return CountedEvent(emission, counts)

    def timed_quickly(self, event: "CountedEvent", function: Any) -> Any:
        """`timed` with no options, for a sender that passes no overlay to its subscribers."""
        who, kind = self._about(function)
        if who is None or kind == "async":
            return self.timed(event, function)
        timer = Timer(event.emission, who, self._control_flow, event.uncounted)
        return StandIn(function, timer.call)

    def timed_with_teardown(self, name: str, function: Any) -> Any:
        """For a function that returns a generator or a context manager, to set something up.

        The setup is a call of the counted event `name`, and the teardown of `name_teardown`.
        """
        if probes.active is None or (who := self._about(function).subscriber) is None:
            return function
        setup, teardown = (
            Timer(event.emission, who, self._control_flow, event.uncounted, _UNTIL_EXHAUSTED)
            for event in (self.counted(name), self.counted(f"{name}_teardown"))
        )

        def make(function: Any, _: object, args: Any, kwargs: Any) -> Any:
            return in_halves(function(*args, **kwargs), setup, teardown)

        return StandIn(function, make)

    def timing(self, event: "CountedEvent", subscriber: Any) -> AbstractContextManager[object]:
        """A block that is timed as one call of `subscriber`."""
        if (who := self._about(subscriber).subscriber) is None:
            return nullcontext()
        return Timer(event.emission, who, self._control_flow, event.uncounted).timing()

    def overlay(
        self, event: object, holder: Any, name: str, judge: Judge | None = None, **options: Any
    ) -> Any:
        """An overlay of `holder`, to use for one call, whose attribute `name` is timed."""
        try:
            function = getattr(holder, name)
        except Exception as error:  # The library will meet it too, and has its own way with it.
            let_through(error)
            return holder
        stand_in = self.timed(event, function, judge, **options)
        return holder if stand_in is function else Overlay(holder, **{name: stand_in})

    def dispatching(
        self, dispatch: Any, *, frequent: Container[str] = (), reads: Iterable[str] = ()
    ) -> Callable[..., Any]:
        """A replacement for `dispatch(handlers, method_name, ...)`, quick enough for each token.

        `dispatch` gets overlays, which it may only read. `reads` names the other attributes that
        it reads each time, which get a short cut. `frequent` methods get a span only when slow.
        """
        short_cuts = {each: property(attrgetter(f"handler_.{each}")) for each in reads}
        known: dict[str, tuple[type[_HandlerOverlay], ByIdentity[Timer | Literal[False]]]] = {}
        """For each name, its class of overlays, and each sync method's timer unless built in."""

        def meet(name: str) -> tuple[type[_HandlerOverlay], ByIdentity[Timer | Literal[False]]]:
            members = {**short_cuts, name: _HandlerOverlay.call_, "__slots__": ()}
            return known.setdefault(
                name, (type("Overlay", (_HandlerOverlay,), members), ByIdentity())
            )

        def learn(handler: Any, name: str, method: Any) -> Any:
            """An ordinary overlay. For a sync method, keep a timer so that the next is quick."""
            (who, kind), is_frequent = self._about(method), name in frequent
            if type(method) is MethodType and (who is None or kind == "sync"):
                timer = who and Timer(self._emission(name, is_frequent), who, self._control_flow)
                known[name][1].remember(method.__func__, timer or False)
            return self.overlay(name, handler, name, is_frequent=is_frequent)

        def replacement(handlers: Any, event_name: str, *args: Any, **kwargs: Any) -> Any:
            new_overlay, timers = known.get(event_name) or meet(event_name)
            overlays = []
            for handler in handlers:
                try:
                    method = getattr(handler, event_name)
                    timer = timers.get(id(method.__func__)) if type(method) is MethodType else None
                    if timer is None:
                        handler = learn(handler, event_name, method)
                    elif timer is not False:
                        overlay = new_overlay()  # Each Python call adds up to 1% to a stream.
                        overlay.handler_ = handler
                        overlay.timed_ = timer, method
                        handler = overlay
                except Exception as error:  # The library will meet it too, in its own way.
                    let_through(error)
                overlays.append(handler)
            return dispatch(overlays, event_name, *args, **kwargs)

        return replacement

    def times(self, function: object) -> bool:
        """Whether `function` is a user's, and so would get a stand-in."""
        return self._about(function).subscriber is not None

    def is_private(self, topic: object) -> bool:
        """Whether the settings keep `topic` in. Text or a number may name a person."""
        if (probe := probes.active) is None or not isinstance(topic, (str, int)):
            return False
        return probe.hides_topic(self._source, topic) and not isinstance(topic, Enum)

    def verdict_on(self, error: BaseException) -> Verdict:
        """How a call that raises `error` is recorded if no judge says otherwise."""
        return usual_verdict(error, self._control_flow)

    @staticmethod
    def adapted(adapter: Callable[[Any], Any], function: Any) -> Any:
        """`adapter(function)`. For a stand-in, the real function is adapted, and that is timed."""
        if (real := without_stand_in(function)) is function:
            return adapter(function)
        timer = getattr(wrapper_of(function), "__self__", None)
        return StandIn(adapter(real), timer.call) if type(timer) is Timer else adapter(function)

    nested = staticmethod(nested)

    def _emission(self, event: object, is_frequent: bool) -> Emission:
        """The emission that every occurrence of this event shares, as it holds no data."""
        known, name = self._frequent if is_frequent else self._others, name_of(event)
        if name not in known and len(known) >= MAX_EVENTS:
            name = "(other)"
        if name not in known:
            source, policy = self._source, self._policy._replace(is_frequent=is_frequent)
            known[name] = Emission(f"{source}.{name}", {}, policy, None, source)
        return known[name]


class CountedEvent:
    """One event of an event system, on its way to the library's subscribers."""

    __slots__ = ("emission", "uncounted")

    def __init__(self, emission: Emission, counts: bool) -> None:
        self.emission = emission
        self.uncounted = [emission] if counts else []
        """All its timers share this list, and the first to start empties it."""

    def count(self) -> None:
        """Count it now, whether or not it reaches a subscriber."""
        self.uncounted.clear()
        if (probe := probes.active) is not None:
            probe.count(self.emission)


def name_of(event: object) -> str:
    """An event's name. Other objects than these go by their class: their text may be private."""
    if type(event) is str:
        return event
    if isinstance(event, str | int | Enum):
        return str(label(event))
    return (event if isinstance(event, type) else type(event)).__name__


def stand_in_for(function: Any, wrapper: Wrapper, is_async: bool) -> StandIn:
    is_async_object = is_async and not inspect.iscoroutinefunction(function)
    return (_AsyncObject if is_async_object else StandIn)(function, wrapper)


class _AsyncObject(StandIn):
    """For an object with an async `__call__`, which is where libraries look to see that."""

    async def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return await super().__call__(*args, **kwargs)


class _HandlerOverlay:
    """An overlay with one timed method, which is quick to make since it passes on no writes.

    Its own names end in an underscore, so that they hide none of the handler's.
    """

    __slots__ = ("handler_", "timed_")
    handler_: Any
    timed_: tuple[Timer, Any]

    def call_(self, /, *args: Any, **kwargs: Any) -> Any:
        timer, method = self.timed_
        return timer.call(method, None, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.handler_, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # For isinstance.
        return self.handler_.__class__
