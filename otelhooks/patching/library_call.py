"""A library's own call as an operation. An integration subclasses `LibraryCall` for each kind."""

import inspect
from collections.abc import AsyncGenerator, Generator, Mapping
from copy import copy
from typing import Any, ClassVar, Self

from otelhooks.core.answers import warn_of_changes
from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import internal_error, warn_once
from otelhooks.core.probes import NAME_FIELDS
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.operations import current
from otelhooks.operations.lifecycle import Lifecycle
from otelhooks.operations.operation import Kind
from otelhooks.operations.streams import Stream, async_yield_from
from otelhooks.operations.wrapped_call import WrappedCall
from otelhooks.patching.introspect import arguments_of, parameters
from otelhooks.patching.stream_proxy import StreamProxy


class Failed(Exception):
    """Stands for a failure that the library returned, where it might have raised."""


class LibraryCall(WrappedCall):
    """One call of a library's function, with our hooks at both ends and a span around it.

    Set `kind` and `source`, and define `fields`. A seam's wrapper is then `sync`, `awaiting`,
    `generator` or `async_generator`, whichever the library's function is.
    """

    kind: ClassVar[Kind]
    source: str
    """The integration's name, for `otelhooks.source`."""
    has_hooks: ClassVar[bool] = True
    """False for only a span and ids, where the library announces the events in another way."""
    rewritable: ClassVar[tuple[str, ...]] = ()
    """The fields that `before` passes on to the call. A change to any other gets a warning."""

    def __init__(self, function: Any, instance: Any, args: Any, kwargs: Any) -> None:
        self.instance = instance
        """The object whose method is called, or None for a function."""
        self.arguments = arguments_of(function, args, kwargs)
        """By name, as the caller gave them."""
        self._function, self._args, self._kwargs = function, list(args), dict(kwargs)
        self._fixed: dict[str, Any] = {}

    # For subclasses to override, beside those of `WrappedCall`.

    def fields(self) -> Mapping[str, Any] | None:
        """The payload of the before-hooks, or None to leave this call alone."""
        raise NotImplementedError

    def before(self) -> None:
        """Pass the hooks' changes on from `data` to the call, with `replace`."""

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
        self._lifecycle.name_run(run_id)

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
            call = cls._for(function, instance, args, kwargs)
            return function(*args, **kwargs) if call is None else await call._arun()

        return async_yield_from(start)()

    @classmethod
    def _check_definition(cls) -> None:
        if (kind := getattr(cls, "kind", None)) not in NAME_FIELDS:
            raise TypeError(f"{cls.__name__}.kind is one of {', '.join(NAME_FIELDS)}, not {kind!r}")
        if not hasattr(cls, "source") or cls.fields is LibraryCall.fields:
            raise TypeError(f"{cls.__name__} needs a source, and a method named fields")

    @classmethod
    def _for(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Self | None:
        """None if the call is to be made as it is."""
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
        options: dict[str, Any] = {"has_hooks": cls.has_hooks, "has_span": call.has_span()}
        call._lifecycle = Lifecycle(cls.kind, fields, default, call.source, owner=call, **options)
        offered = call._lifecycle.fields.items() if cls.has_hooks else ()
        call._fixed = {k: copy(v) for k, v in offered if v and k not in cls.rewritable}
        return call

    def _invoke(self) -> Any:
        if self._fixed:
            warn_of_changes(self.data, self._fixed)
        self.before()
        return self._function(*self._args, **self._kwargs)

    def _hand_out(self, stream: Stream) -> Any:
        is_generator = inspect.isgenerator(stream.source) or inspect.isasyncgen(stream.source)
        return stream.as_generator() if is_generator else StreamProxy(stream)


class AgentRun(LibraryCall):
    """A run of an agent whose model requests leave through the `openai` client or LiteLLM.

    Those integrations make each such request an operation inside this one.
    """

    kind = "agent"
    denied_request: HookDenied | None = None
    """Frameworks retry a request that raised. After a denial, each retry gets the same."""
