"""An event system, and the stand-ins through which it calls its users' subscribers."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from types import CoroutineType
from typing import Any

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import Emission, Policy
from otelhooks.core.probes import LibrarySubscriberCall, Outcome
from otelhooks.core.subscriptions import Subscriber
from otelhooks.kit.systems import own_time
from otelhooks.kit.systems.coroutines import followed
from otelhooks.kit.users_code import UsersCode
from otelhooks.operations.lifecycle import meaning_of
from otelhooks.patching.introspect import label
from otelhooks.patching.proxies import StandIn, without_stand_in

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

MAX_EVENTS = 200
"""A cap on event names, which may have ids in them and would use up the metrics' series."""

_QUIET = Policy(is_frequent=True)


class EventSystem:
    """Times the subscribers of signals or emitters. Their events are counted, and go no further.

    Functions of the `built_in` packages are left out, unless they are closures that hold a user's
    function under a name in `held_as`. `control_flow` names the exceptions that are no errors, with
    what each means. `is_passing(error)` says that a subscriber only let that error through.
    """

    def __init__(
        self,
        source: str,
        built_in: Iterable[str] = (),
        held_as: Iterable[str] = (),
        control_flow: Mapping[str, Outcome] = {},
        is_passing: Callable[[BaseException], bool] = lambda error: False,
    ) -> None:
        self._source = source
        self._about = UsersCode((*built_in, "otelhooks"), held_as).about
        self._control_flow, self._is_passing = control_flow, is_passing
        self._emissions: dict[str, Emission] = {}

    def event(self, name: object, *, counts: bool = True) -> "Occurrence":
        """One occurrence. With `counts`, it is counted when it first reaches a timed subscriber."""
        text = name if type(name) is str else _text(name)
        return Occurrence(self, self._emissions.get(text) or self._emission(text), counts)

    def is_private(self, topic: object) -> bool:
        """Whether the settings keep `topic` in. Text or a number may name a person."""
        if (probe := probes.active) is None or not isinstance(topic, (str, int)):
            return False
        return probe.hides_topic(self._source, topic) and not isinstance(topic, Enum)

    def times(self, function: object) -> bool:
        return self._about(function).subscriber is not None

    @staticmethod
    def adapted(adapter: Callable[[Any], Any], function: Any) -> Any:
        """`adapter(function)`. For a stand-in, the real function is adapted, and that is timed."""
        if (real := without_stand_in(function)) is function:
            return adapter(function)
        is_sync = type(function) is _Timed
        return _Timed(adapter(real), function._self_wrapper if is_sync else function._self_timed_as)

    nested = staticmethod(own_time.nested)

    def _emission(self, name: str) -> Emission:
        """The emission that every occurrence of this event shares, as it holds no data."""
        name = name if len(self._emissions) < MAX_EVENTS else "(other)"
        if name not in self._emissions:
            source = self._source
            self._emissions[name] = Emission(f"{source}.{name}", {}, _QUIET, None, source)
        return self._emissions[name]


class Occurrence:
    """One event, on its way to the library's subscribers."""

    __slots__ = ("_emission", "_is_uncounted", "_system")

    def __init__(self, system: EventSystem, emission: Emission, counts: bool) -> None:
        self._system, self._emission, self._is_uncounted = system, emission, counts

    def timed(self, function: Any, *, nests: bool = True) -> Any:
        """A stand-in for the library to call, or `function` itself if that is built in.

        Unless it `nests`, an async subscriber's span is never the current one.
        """
        who, is_async = self._system._about(function)
        if who is None:
            return function
        if is_async:
            stand_in: Any = StandIn(function, partial(self._await, who, nests))
            stand_in._self_timed_as = (self, who)
            return stand_in
        return _Timed(function, (self, who))  # type: ignore[arg-type]

    def timed_alone(self, function: Any, *, wraps: bool = False) -> Any:
        """Like `timed`, less the time that the subscriber spends in `EventSystem.nested` blocks.

        A subscriber that `wraps` is a generator, and the work that it wraps is done while it
        yields.
        """
        who, is_async = self._system._about(function)
        if who is None or is_async:
            return self.timed(function)
        how = own_time.around if wraps else own_time.call
        return StandIn(function, partial(how, partial(self._start, who), self._fail))

    @block
    def timing(self, subscriber: Any) -> Steps[None]:
        """The block is one call of `subscriber`."""
        who = self._system._about(subscriber).subscriber
        timer = None
        try:
            timer = None if who is None else self._start(who)
            error = yield
            if timer is not None:
                timer.returned() if error is None else self._fail(timer, error)
        except BaseException:  # An interrupt has landed here, or has abandoned this generator.
            if timer is not None:
                timer.end("cancelled")
            raise

    def count(self) -> None:
        self._is_uncounted = False
        if (probe := probes.active) is not None:
            probe.count(self._emission)

    def _start(self, who: Subscriber) -> LibrarySubscriberCall | None:
        if (probe := probes.active) is None:
            return None
        if self._is_uncounted:
            self._is_uncounted = False
            probe.count(self._emission)
        return probe.library_call(self._emission, who)

    def _fail(self, timer: LibrarySubscriberCall, error: BaseException) -> None:
        if self._system._is_passing(error):
            timer.returned()
        elif outcome := meaning_of(error, self._system._control_flow):
            timer.enforced = True
            timer.end(outcome)
        elif isinstance(error, Exception):
            timer.end("error", error)
        else:
            timer.end("cancelled")

    def _await(
        self, who: Subscriber, nests: bool, function: Any, _: object, args: Any, kwargs: Any
    ) -> Any:
        result = function(*args, **kwargs)
        if type(result) is not CoroutineType:
            return result
        return followed(result, partial(self._start, who), self._fail, nests)


class _Timed(StandIn):
    """The stand-in for a sync subscriber. It times the call inline, at half a wrapper's cost."""

    _self_wrapper: Any
    """Holds the `Occurrence` and the `Subscriber`, where the base class holds a wrapper."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        event, who = self._self_wrapper
        timer = None
        try:
            try:
                if (timer := event._start(who)) is None:
                    return self.__wrapped__(*args, **kwargs)
                result = self.__wrapped__(*args, **kwargs)
            except BaseException as error:
                if timer is not None:
                    event._fail(timer, error)
                raise
            if type(result) is CoroutineType:  # The subscriber's work continues in this coroutine.
                timer.step_aside()
                timer.pause()
                return followed(result, partial(_resumed, timer), event._fail)
            timer.returned()
            return result
        except BaseException:  # An interrupt may have landed in our own lines.
            if timer is not None:
                timer.end("cancelled")
            raise


def without_stand_ins(responses: Any) -> Any:
    """A signal's list of (receiver, response) pairs, with no stand-in left in it."""
    return [(f.__wrapped__ if isinstance(f, StandIn) else f, answer) for f, answer in responses]


def _resumed(timer: LibrarySubscriberCall) -> LibrarySubscriberCall:
    timer.resume()
    return timer


def _text(name: object) -> str:
    """An event's name. Other objects than these go by their class: their text may be private."""
    if isinstance(name, str | int | Enum):
        return str(label(name))
    return (name if isinstance(name, type) else type(name)).__name__
