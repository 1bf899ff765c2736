"""A framework's own hooks, callbacks, guardrails and middleware, timed where it calls them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from types import MethodType
from typing import Any

from otelhooks.core import probes
from otelhooks.core.blocks import contextmanager
from otelhooks.core.emission import Emission, Policy
from otelhooks.core.interrupts import let_through
from otelhooks.core.probes import Outcome
from otelhooks.kit.by_identity import ByIdentity
from otelhooks.kit.timer import Judge, Timing, timed
from otelhooks.kit.users_code import UsersCode
from otelhooks.patching.proxies import Overlay, StandIn, Wrapper, is_proxy
from otelhooks.patching.seams import Seam


class LibraryHooks:
    """Times the hooks that a library's users give it. Their events don't reach our subscribers."""

    def __init__(
        self, source: str, built_in: Iterable[str], control_flow: Mapping[str, Outcome] = {}
    ) -> None:
        """Functions of the `built_in` packages are left out.

        `control_flow` names the library's exceptions that are no errors, with what each means.
        """
        self._source = source
        self._users_code = UsersCode(built_in, held_as=("func", "handler"))
        self._control_flow = control_flow

    def timed(
        self,
        event: str,
        function: Any,
        judge: Judge | None = None,
        *,
        inner: str | int | None = None,
        fails_open: bool = False,
        is_frequent: bool = False,
    ) -> Any:
        """A stand-in for the library to call in place of `function`.

        For middleware, `inner` is the name or position of the argument that runs the next handler.
        Middleware is judged by its own time, and denies by not calling that handler. A guard
        `fails_open` if the library goes ahead after it raises. A hook that `is_frequent` gets a
        span only when slow or failed.
        """
        who, is_async = self._users_code.about(function)
        if who is None or probes.active is None:
            return function
        emission = _emission(self._source, event, is_frequent)
        timing = Timing(emission, who, judge, True, fails_open, inner, self._control_flow)
        return timed(function, timing, is_async)

    def overlay(
        self,
        event: str,
        holder: Any,
        name: str,
        judge: Judge | None = None,
        *,
        is_frequent: bool = False,
    ) -> Any:
        """A stand-in for `holder`, to use for one call, whose attribute `name` is timed."""
        try:
            function = getattr(holder, name)
        except Exception as error:  # The library will meet it too, and has its own way with it.
            let_through(error)
            return holder
        stand_in = self.timed(event, function, judge, is_frequent=is_frequent)
        return holder if stand_in is function else Overlay(holder, **{name: stand_in})

    def overlay_for_tokens(
        self, name: str, judge: Judge | None = None, *, reads: Iterable[str] = ()
    ) -> Callable[[Any], Any]:
        """A quicker `overlay`, for the method `name` that is called for each token of a stream.

        Call the result with the holder. A call that returns None is not judged. `reads` names the
        holder's other attributes that the library reads each time, which get a short cut.
        """
        emission = _emission(self._source, name, True)
        short_cuts = {each: property(attrgetter(f"_target.{each}")) for each in reads}
        kind = type("Overlay", (Overlay,), {**short_cuts, "__slots__": (name, "_target")})
        set_method, set_target = vars(kind)[name].__set__, vars(kind)["_target"].__set__
        runners: ByIdentity[tuple[object, Any]] = ByIdentity()
        """For each function, the probe that was in use, and its runner."""

        def runner_for(method: Any) -> tuple[object, Any]:
            probe, who = probes.active, self._users_code.about(method).subscriber
            if probe is None or who is None:
                return probe, None
            timing = Timing(emission, who, judge, control_flow=self._control_flow)
            return probe, probe.token_runner(emission, who, timing.conclude)

        def overlay(holder: Any) -> Any:
            try:
                method = getattr(holder, name)
            except Exception as error:
                let_through(error)
                return holder
            if type(method) is not MethodType:
                return self.overlay(name, holder, name, judge, is_frequent=True)
            probe, run = runners.get(id(method.__func__), (None, None))
            if probe is not probes.active:
                _, run = runners.remember(method.__func__, runner_for(method))
            if run is None:
                return holder
            timed: Any = object.__new__(kind)  # Each Python call adds 1% to a stream's cost.
            set_method(timed, MethodType(run, method))  # As `partial`, and quicker.
            set_target(timed, holder)
            return timed

        return overlay

    def overrides(self, target: str, like: str, time: Callable[[str, Any], Any]) -> Seam:
        """A seam on the hooks in users' subclasses of `target`, whose names are `like` a regex.

        It is for a library that calls them from many places. `time(name, method)` calls `timed`.
        """

        def choose(name: str, function: Any) -> Wrapper | None:
            if not re.fullmatch(like, name) or not self._users_code.about(function).subscriber:
                return None
            return lambda method, _, args, kwargs: time(name, method)(*args, **kwargs)

        return Seam(target, "__init_subclass__", choose, _in_subclasses=True)

    @contextmanager
    def swapped(self, holder: Any, name: str, **options: Any) -> Iterator[None]:
        """The callback `holder.name`, or each in that list, is timed during the block.

        It is the last resort, for a call in the middle of a long function. The stand-in compares,
        copies and pickles as the callback does. Blocks may overlap: the last one to end restores.
        """

        def stand_in(function: Any) -> Any:
            if type(function) is _Swapped or is_proxy(function):
                return function
            timed = self.timed(name, function, **options)
            if timed is function:
                return function
            return _Swapped(function, lambda _, __, args, kwargs: timed(*args, **kwargs))

        state, block = getattr(holder, "__dict__", {}), (id(holder), name, object())
        at_first = state.get(name)

        def restore() -> None:
            _open_blocks.discard(block)
            if all(other[:2] != block[:2] for other in _open_blocks.copy()):
                _change(state, name, _unswapped)
                _change({name: at_first}, name, _unswapped)  # The program may have replaced it.

        try:
            _open_blocks.add(block)
            _change(state, name, stand_in)
            yield
            restore()
        except BaseException:  # Not `finally`, in which an interrupt could land as well.
            restore()
            raise


_open_blocks: set[tuple[int, str, object]] = set()
"""Each `swapped` block in progress: its holder's id, its attribute, and a token of its own."""


class _Swapped(StandIn):
    """A stand-in that `swapped` has stored in a program's object."""


def _unswapped(function: Any) -> Any:
    return function.__wrapped__ if type(function) is _Swapped else function


def _change(state: dict[str, Any], name: str, change: Callable[[Any], Any]) -> None:
    """Change one callback, or each in a list. The list stays, as the program may hold it too."""
    value = state.get(name)
    place: Any = value if isinstance(value, list) else state
    for key, old in enumerate(value) if place is value else [(name, value)]:
        if (new := change(old)) is not old:
            place[key] = new


@lru_cache(maxsize=1024)
def _emission(source: str, event: str, is_frequent: bool) -> Emission:
    """The emission that every occurrence of this event shares, which works as it holds no data."""
    return Emission(f"{source}.{event}", {}, Policy(is_frequent=is_frequent), None, source)
