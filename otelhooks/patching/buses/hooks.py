"""A framework's own hooks, callbacks, guardrails and middleware, timed where it calls them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from otelhooks.core import probes
from otelhooks.core.emission import Emission
from otelhooks.core.policy import Policy
from otelhooks.core.probes import Outcome
from otelhooks.patching.buses.subscribers import Judge, Timing, timed
from otelhooks.patching.buses.users_code import UsersCode
from otelhooks.patching.proxies import Overlay, Wrapper, as_itself, is_proxy, proxy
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
        function = getattr(holder, name, None)
        stand_in = self.timed(event, function, judge, is_frequent=is_frequent)
        return holder if stand_in is function else Overlay(holder, **{name: stand_in})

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

        It is the last resort, for a call in the middle of a long function. The stand-in compares
        and pickles as the callback does.
        """

        def stand_in(function: Any) -> Any:
            timed = self.timed(name, function, **options)
            if timed is function or is_proxy(function):
                return function
            return proxy(function, lambda _, __, a, k: timed(*a, **k), partial(as_itself, function))

        state = getattr(holder, "__dict__", {})
        theirs = state.get(name)
        ours = list(map(stand_in, theirs)) if isinstance(theirs, list) else stand_in(theirs)
        if ours is theirs or not ours:
            yield
            return
        state[name] = ours
        try:
            yield
        finally:
            if state.get(name) is ours and ours == theirs:
                state[name] = theirs


@lru_cache(maxsize=1024)
def _emission(source: str, event: str, is_frequent: bool) -> Emission:
    """The emission that every occurrence of this event shares, which works as it holds no data."""
    return Emission(f"{source}.{event}", {}, Policy(is_frequent=is_frequent), None, source)
