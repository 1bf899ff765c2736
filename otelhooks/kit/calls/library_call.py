"""A library's own call as an operation."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from typing import Any, ClassVar, Self

from otelhooks.core.answers import warn_of_changes
from otelhooks.core.blocks import asynccontextmanager
from otelhooks.core.faults import internal_error, warn_once
from otelhooks.core.probes import NAME_FIELDS
from otelhooks.core.registry import default
from otelhooks.core.values import copied
from otelhooks.kit.calls.declarations import Declarable
from otelhooks.kit.calls.invocation import Invocation, check_names, names_in, with_value
from otelhooks.operations import current
from otelhooks.operations.lifecycle import Lifecycle
from otelhooks.operations.operation import Kind
from otelhooks.operations.streams import async_yield_from
from otelhooks.operations.wrapped_call import WrappedCall
from otelhooks.patching.stream_proxy import proxy_of

_RESULTS = ("response", "tool_output")
_REQUIRED = ("name", "input", "function", "output")
"""A misspelt path to one of these must be an error, or guards would judge an empty value."""
_OUR_NAMES = ("self", "operation", "result", "chunk", "text")


class LibraryCall(Declarable, Invocation, WrappedCall):
    """One call of a library's function, with our hooks at both ends and a span around it.

    `at` declares the functions, and where their values are. For what data can't say, subclass it.
    """

    kind: ClassVar[Kind]
    source: str
    """The integration's name, for `otelhooks.source`."""
    has_hooks = True
    """False for only a span and ids, where the library announces the events in another way."""
    calls_itself: ClassVar[bool] = False
    """A call inside another on the same object, such as a retry, is part of that one."""
    rewritable: tuple[str, ...] = ()
    """The fields that `before` passes on to the call. A change to any other gets a warning."""

    readable: ClassVar[tuple[str, ...]] = ("name", "unless", "traced", "last")
    _only_guards = False

    # For subclasses to override, beside those of `WrappedCall`.

    def fields(self) -> Mapping[str, Any] | None:
        """The payload of the before-hooks, or None to leave this call alone."""
        return {NAME_FIELDS[self.kind]: self.declared("name")}

    def before(self) -> None:
        """Pass the hooks' changes on from `data` to the call, with `replace`."""

    def after(self, result: Any) -> Any:
        """Unless a subclass passes the after-hooks' changes on, they get a warning."""
        warn_of_changes(self.data, {k: v for k, v in self.results.items() if k in _RESULTS})
        return result

    def is_last(self, chunk: Any) -> bool:
        """Whether this chunk of a stream is the call's result, for the after-hooks."""
        return bool(self.declared("last", chunk=chunk))

    def has_span(self) -> bool:
        """False if the library or another instrumentor already makes one for this call."""
        return not self.declared("traced")

    # For subclasses to use.

    def declared(self, key: str, **more: Any) -> Any:
        """The value that `reads[key]` points to, or None if it has no such key."""
        if (reading := self.reads.get(key)) is None:
            return None
        reading = reading[0] if isinstance(reading, tuple) else reading
        value = self.read(reading, **more)
        if value is None and key in _REQUIRED and isinstance(reading, str):
            self._require(reading, more)
        return value

    @classmethod
    def current(cls) -> Self | None:
        """The innermost operation that the caller is inside, if it is of this class."""
        scope = current.scope()
        return scope.owner if scope is not None and isinstance(scope.owner, cls) else None

    @property
    def results(self) -> Mapping[str, Any]:
        """What has been `set` so far."""
        return self._lifecycle.results

    def name_run(self, run_id: str) -> None:
        """Take the library's own id for the run, once it has one."""
        self._lifecycle.fields["run_id"] = run_id
        self._lifecycle.rename(run_id=run_id)

    # The wrappers for seams.

    @classmethod
    def sync(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls._for(function, instance, args, kwargs)
        return function(*args, **kwargs) if call is None else call.perform()

    @classmethod
    async def awaiting(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls._for(function, instance, args, kwargs)
        return await (function(*args, **kwargs) if call is None else call.aperform())

    @classmethod
    def generator(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> Generator[Any, Any, Any]:
        return (yield from cls.sync(function, instance, args, kwargs) or ())

    @classmethod
    def async_generator(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> AsyncGenerator[Any, Any]:
        async def start() -> Any:
            if (call := cls._for(function, instance, args, kwargs)) is None:
                return function(*args, **kwargs)
            result = await call.aperform()
            return result if result is None or inspect.isasyncgen(result) else _only(result)

        return async_yield_from(start)()

    @classmethod
    @asynccontextmanager
    async def async_context(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> AsyncIterator[Any]:
        """Wrap an async context manager, whose value is the call's result.

        A run stays the current operation inside the caller's block. Other kinds do not.
        """
        call = cls._for(function, instance, args, kwargs)
        async with function(*args, **kwargs) if call is None else call.around_block() as value:
            yield value

    @asynccontextmanager
    async def around_block(self) -> AsyncIterator[Any]:
        """As `aperform`, for an async context manager."""
        await self._lifecycle.begin(awaited=True)
        try:
            async with AsyncExitStack() as stack:
                leave = stack.callback(self.enter())
                value = await stack.enter_async_context(self._invoke())
                if self.kind != "agent":
                    leave()
                yield value
        except BaseException as error:
            await self.end(error=error)
            raise
        await self._put_to_hooks(value, awaited=True)

    # For a call that no one function spans. `arguments` are for `fields` to read.

    @classmethod
    def of(cls, instance: Any, **arguments: Any) -> Self | None:
        """Make a call by hand, or return None if `fields` leaves it alone.

        Go on with `start` and `end`.
        """
        return cls._for(_nothing, instance, (), arguments)

    async def start(self, awaited: bool = True) -> None:
        """Ask the before-hooks, and then call `before`. Raises `HookDenied`."""
        await self._lifecycle.begin(awaited)
        self._invoke()

    async def start_in_the_past(self, since: int, until: int) -> None:
        """Start a call that already ran, between two `time.time_ns()`. Hooks only hear of it."""
        await self._lifecycle.begin_in_the_past(since, until)

    def inside(self) -> AbstractContextManager[None]:
        """Be the current operation for a block."""
        return self._lifecycle.scope.entered()

    def enter(self) -> Callable[[], None]:
        """Be the current operation from here until it ends. Returns an undo."""
        scope = self._lifecycle.scope
        return scope.enter_while(lambda: not scope.ended)

    @classmethod
    def _check_definition(cls) -> None:
        if (kind := getattr(cls, "kind", None)) not in NAME_FIELDS:
            raise TypeError(f"{cls.__name__}.kind is one of {', '.join(NAME_FIELDS)}, not {kind!r}")
        if not hasattr(cls, "source"):
            raise TypeError(f"{cls.__name__} needs a source. A declaration made by `at` has one")
        has_own_fields = not cls.fields.__module__.startswith("otelhooks.kit.")
        if not (has_own_fields or cls.reads.keys() & {"name", "model"}):
            raise TypeError(f"{cls.__name__} needs a name to read, or a method named fields")
        for key in cls.reads.keys() & {"input", "output"}:
            if not cls._can_write(key):
                raise TypeError(
                    f"a guard may rewrite {cls.__name__}'s {key}, so give a path that doesn't start"
                    " with self, or a pair of the way to read it and the way to write it"
                )

    @classmethod
    def _check_target(cls, function: Any) -> None:
        """Raise a `LookupError` if the declaration doesn't fit the library's function."""
        for reading in cls.reads.values():
            first = reading[0] if isinstance(reading, tuple) else reading
            check_names(function, names_in(first), _OUR_NAMES)

    @classmethod
    def _can_write(cls, key: str) -> bool:
        """A path is written by copying, which can't be done to the library's own object."""
        reading = cls.reads.get(key)
        if isinstance(reading, str):
            return reading.partition(".")[0] != "self"
        return reading is not None and not callable(reading)

    def _write(self, key: str, value: object, **more: Any) -> Any:
        """Put `value` where `reads[key]` points. With a `result` in `more`, return the new one."""
        way = self.reads[key]
        way = way[1] if isinstance(way, tuple) else way
        if not isinstance(way, str):
            return self.read(way, value=value, **more)
        if "result" not in more:
            return self.replace(way, value)
        return with_value(more, way, value)["result"]

    @classmethod
    def _for(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Self | None:
        """The operation for this call, or None if the function is to be called without one."""
        try:
            call = cls(function, instance, args, kwargs)
            return call if call._prepare() else None
        except Exception as error:
            internal_error(f"{cls.__module__}.{cls.__qualname__}", error)
            if cls.has_hooks:
                message = "otelhooks: a call in %s could not be read, so no hook was asked about it"
                warn_once(("unguarded", cls.source), message, cls.source)
            return None

    def _prepare(self) -> bool:
        """Read the call, and return whether it is to be an operation."""
        outer = self.current() if self.calls_itself else None
        if (outer is not None and outer.instance is self.instance) or self.declared("unless"):
            return False
        if (fields := self.fields()) is None:
            return False
        self._lifecycle = Lifecycle(
            self.kind,
            fields,
            default,
            self.source,
            has_hooks=self.has_hooks,
            has_span=self.has_span(),
            only_guards=self._only_guards,
            owner=self,
        )
        offered = self._lifecycle.fields.items() if self.has_hooks else ()
        self._fixed = {k: copied(v) for k, v in offered if v and k not in self.rewritable}
        self._has_last = "last" in self.reads or type(self).is_last is not LibraryCall.is_last
        return True

    def _invoke(self) -> Any:
        if self._fixed:
            warn_of_changes(self.data, self._fixed)
        self.before()
        return self._function(*self._args, **self._kwargs)

    def _note_or_hold(self, chunk: Any) -> bool:
        try:  # As `contained` would, without its cost on every token.
            if self._has_last and self.is_last(chunk) and not self._lifecycle.scope.ended:
                return True
            self.chunk(chunk)
        except Exception as error:
            internal_error(f"{type(self).__qualname__}.chunk", error)
        return False

    async def _pass_chunk(self, chunk: Any, awaited: bool) -> Any:
        return await self._put_to_hooks(chunk, awaited)

    def _hand_out(self, source: Any) -> Any:
        stream = self._follow(source)
        is_generator = inspect.isgenerator(source) or inspect.isasyncgen(source)
        return stream.as_generator() if is_generator else proxy_of(stream)


def carried_operation() -> Callable[[], AbstractContextManager[None]]:
    """Returns what makes the operation that is current here current in another task."""
    scope = current.scope()
    return nullcontext if scope is None else scope.entered


def _nothing(**_: Any) -> None:
    pass


async def _only(chunk: Any) -> AsyncGenerator[Any, None]:
    yield chunk
