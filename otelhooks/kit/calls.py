"""A library's own call as an operation. An integration subclasses `LibraryCall` for each kind."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Mapping
from contextlib import AbstractContextManager, AsyncExitStack
from typing import Any, ClassVar, Self

from otelhooks.core.answers import warn_of_changes
from otelhooks.core.blocks import asynccontextmanager
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained, internal_error, warn_once
from otelhooks.core.probes import NAME_FIELDS, Outcome
from otelhooks.core.registry import default
from otelhooks.core.values import copied
from otelhooks.operations import current
from otelhooks.operations.lifecycle import Lifecycle
from otelhooks.operations.operation import Kind
from otelhooks.operations.streams import Stream, async_yield_from
from otelhooks.operations.wrapped_call import WrappedCall
from otelhooks.patching.introspect import arguments_of, parameters
from otelhooks.patching.stream_proxy import proxy_of

_RESULTS = ("response", "tool_output")


class Failed(Exception):
    """Stands for a failure that the library returned, where it might have raised."""

    __module__ = "otelhooks.kit"  # It is exported as an `error.type`.


class LibraryCall(WrappedCall):
    """One call of a library's function, with our hooks at both ends and a span around it.

    Set `kind` and `source`, and define `fields`. A seam's wrapper is then `sync`, `awaiting`,
    `generator`, `async_generator` or `async_context`, as the library's function is.
    """

    kind: ClassVar[Kind]
    source: str
    """The integration's name, for `otelhooks.source`."""
    has_hooks = True
    """False for only a span and ids, where the library announces the events in another way."""
    rewritable: tuple[str, ...] = ()
    """The fields that `before` passes on to the call. A change to any other gets a warning."""

    _only_guards = False

    def __init__(self, function: Any, instance: Any, args: Any, kwargs: Any) -> None:
        self.instance = instance
        """The object whose method is called, or None for a function."""
        self.arguments = arguments_of(function, args, kwargs)
        """The call's arguments by name, as the caller gave them."""
        self._function, self._args, self._kwargs = function, list(args), dict(kwargs)
        self._fixed: dict[str, Any] = {}
        self._has_last = type(self).is_last is not LibraryCall.is_last

    # For subclasses to override, beside those of `WrappedCall`.

    def fields(self) -> Mapping[str, Any] | None:
        """The payload of the before-hooks, or None to leave this call alone."""
        raise NotImplementedError

    def before(self) -> None:
        """Pass the hooks' changes on from `data` to the call, with `replace`."""

    def after(self, result: Any) -> Any:
        """Unless a subclass passes the after-hooks' changes on, they get a warning."""
        warn_of_changes(self.data, {k: v for k, v in self.results.items() if k in _RESULTS})
        return result

    def is_last(self, chunk: Any) -> bool:
        """Whether this chunk of an async generator is the call's result, for the after-hooks."""
        return False

    def has_span(self) -> bool:
        """False if another instrumentor already makes one for this call."""
        return True

    # For subclasses to use.

    @classmethod
    def current(cls) -> Self | None:
        """The innermost operation that the caller is inside, if it is of this class."""
        scope = current.scope()
        return scope.owner if scope is not None and isinstance(scope.owner, cls) else None

    @property
    def results(self) -> Mapping[str, Any]:
        """What has been `set` so far."""
        return self._lifecycle.results

    def replace(self, name: str, value: object) -> None:
        """Call the function with another value for the argument `name`."""
        positions = list(parameters(self._function))[: len(self._args)]
        if name in positions:
            self._args[positions.index(name)] = value
        else:
            self._kwargs[name] = value

    def name_run(self, run_id: str) -> None:
        """Take the library's own id for the run, once it has one."""
        self._lifecycle.fields["run_id"] = run_id
        self._lifecycle.rename(run_id=run_id)

    def ends_as(self, outcome: Outcome) -> None:
        """End without a result: the call was paused (`ask`), refused (`deny`) or `cancelled`."""
        self.stopped_by, self.control_flow = Failed(outcome), {Failed.__name__: outcome}

    def give_up(self, error: BaseException) -> None:
        """End the operation now, since the library no longer waits for the call."""
        self.stopped_by = error
        run_now(self._end(error, awaited=False))

    # The wrappers for seams.

    @classmethod
    def sync(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls._for(function, instance, args, kwargs)
        return function(*args, **kwargs) if call is None else call._run()

    @classmethod
    async def awaiting(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls._for(function, instance, args, kwargs)
        return await (function(*args, **kwargs) if call is None else call._arun())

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
            result = await call._arun()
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
        async with function(*args, **kwargs) if call is None else call._around_block() as value:
            yield value

    @asynccontextmanager
    async def _around_block(self) -> AsyncIterator[Any]:
        await self._lifecycle.begin(awaited=True)
        try:
            async with AsyncExitStack() as stack:
                leave = stack.callback(self.enter())
                value = await stack.enter_async_context(self._invoke())
                if self.kind != "agent":
                    leave()
                yield value
        except BaseException as error:
            await self.fail(error)
            raise
        await self._put_to_hooks(value, awaited=True)

    # For a call that no one function spans. `arguments` are for `fields` to read.

    @classmethod
    def of(cls, instance: Any, **arguments: Any) -> Self | None:
        """Make a call by hand, or return None if `fields` leaves it alone.

        Go on with `start` and `finish`, or with `announce_past`.
        """
        return cls._for(_nothing, instance, (), arguments)

    async def start(self, awaited: bool = True) -> None:
        """Ask the before-hooks, and then call `before`. Raises `HookDenied`."""
        await self._lifecycle.begin(awaited)
        self._invoke()

    def inside(self) -> AbstractContextManager[None]:
        """Be the current operation for a block."""
        return self._lifecycle.scope.entered()

    def enter(self) -> Callable[[], None]:
        """Be the current operation from here until it ends. Returns an undo."""
        scope = self._lifecycle.scope
        return scope.enter_while(lambda: not scope.ended)

    async def fail(self, error: BaseException) -> None:
        await self._end(error, awaited=True)

    async def conclude(self, result: Any) -> None:
        """Like `finish`, when the caller has the result already. A hook's denial gets a warning."""
        contained(self.returned)(result)
        await self._end(None, awaited=True, result_is_out=True)

    async def announce_past(self, result: Any, since: int, until: int) -> None:
        """Report a call that ran between two `time.time_ns()`. A hook's denial gets a warning."""
        await self._lifecycle.begin_in_the_past(since, until)
        await self.conclude(result)

    @classmethod
    def _check_definition(cls) -> None:
        if (kind := getattr(cls, "kind", None)) not in NAME_FIELDS:
            raise TypeError(f"{cls.__name__}.kind is one of {', '.join(NAME_FIELDS)}, not {kind!r}")
        if not hasattr(cls, "source") or cls.fields is LibraryCall.fields:
            raise TypeError(f"{cls.__name__} needs a source, and a method named fields")

    @classmethod
    def _for(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Self | None:
        """The operation for this call, or None if the function is to be called without one."""
        try:
            return cls._prepare(function, instance, args, kwargs)
        except Exception as error:
            internal_error(f"{cls.__module__}.{cls.__qualname__}", error)
            if cls.has_hooks:
                message = "otelhooks: a call in %s could not be read, so no hook was asked about it"
                warn_once(("unguarded", cls.source), message, cls.source)
            return None

    @classmethod
    def _prepare(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Self | None:
        call = cls(function, instance, args, kwargs)
        fields = call.fields()
        if fields is None:
            return None
        call._lifecycle = Lifecycle(
            cls.kind,
            fields,
            default,
            call.source,
            has_hooks=call.has_hooks,
            has_span=call.has_span(),
            only_guards=call._only_guards,
            owner=call,
        )
        offered = call._lifecycle.fields.items() if call.has_hooks else ()
        call._fixed = {k: copied(v) for k, v in offered if v and k not in call.rewritable}
        return call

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

    def _follow(self, source: Any) -> Stream:
        return Stream(source, self._lifecycle.scope, self)


def _nothing(**_: Any) -> None:
    pass


async def _only(chunk: Any) -> AsyncGenerator[Any, None]:
    yield chunk
