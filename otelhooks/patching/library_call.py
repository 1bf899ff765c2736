"""A library's own call as an operation. An integration subclasses `Wrapped` for each kind."""

import inspect
from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import AbstractContextManager, aclosing
from copy import copy
from typing import Any, ClassVar, Self

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained
from otelhooks.core.pipeline import warn_of_changes
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.operations import current
from otelhooks.operations.lifecycle import Operation
from otelhooks.patching.introspect import arguments_of, parameters
from otelhooks.patching.stream_proxy import FollowedStream


class Failed(Exception):
    """Stands for a failure that the library returned, where it might have raised."""


class Wrapped(Operation):
    kind: ClassVar[str]
    source: ClassVar[str]
    silent: ClassVar[bool] = False
    """Only a span and ids: the library announces the events itself."""

    carried: ClassVar[tuple[str, ...]] = ()
    """The fields that `before` carries to the call. A change to any other gets a warning."""

    stopped_by: BaseException | None = None
    """Why it did not succeed, when that can't be seen in what it returns."""

    def __init__(self, instance: Any, function: Any, args: Any, kwargs: Any) -> None:
        self.instance = instance
        self.arguments = arguments_of(function, args, kwargs)
        self._function, self._args, self._kwargs = function, list(args), dict(kwargs)

    # What a subclass says.

    def fields(self) -> Mapping[str, Any] | None:
        """The payload of the before-hooks, or None to leave this call alone."""
        raise NotImplementedError

    def before(self) -> None:
        """Carry the hooks' changes from `data` to the call, with `replace`."""

    def returned(self, result: Any) -> None:
        """Note the result, with `set` or `stopped_by`."""

    def after(self, result: Any) -> Any:
        """What the library gets, once the after-hooks have had their say."""
        return result

    def denied(self, denial: HookDenied) -> Any:
        raise denial

    def is_stream(self, result: Any) -> bool:
        return inspect.isgenerator(result) or inspect.isasyncgen(result)

    def chunk(self, chunk: Any) -> None:
        """Note one piece of a result that is a stream."""

    def is_spanless(self) -> bool:
        return False

    # The wrappers to patch with.

    @classmethod
    def sync(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls._make(instance, function, args, kwargs)
        return function(*args, **kwargs) if call is None else run_now(call._run(awaited=False))

    @classmethod
    async def awaiting(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        call = cls._make(instance, function, args, kwargs)
        return await (function(*args, **kwargs) if call is None else call._run(awaited=True))

    @classmethod
    def generator(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> Generator[Any, None, None]:
        call = cls._make(instance, function, args, kwargs)
        yield from function(*args, **kwargs) if call is None else run_now(call._run(False)) or ()

    @classmethod
    async def async_generator(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> AsyncGenerator[Any, None]:
        call = cls._make(instance, function, args, kwargs)
        async with aclosing(await call._run(True) if call else function(*args, **kwargs)) as items:
            async for item in items:
                yield item

    @classmethod
    def current(cls) -> Self | None:
        scope = current.current()
        return scope.owner if scope is not None and isinstance(scope.owner, cls) else None

    def replace(self, name: str, value: object) -> None:
        positions = list(parameters(self._function))[: len(self._args)]
        if name in positions:
            self._args[positions.index(name)] = value
        else:
            self._kwargs[name] = value

    def name_run(self, run_id: str) -> None:
        """Take the library's own id for the run, once it has one."""
        self._fields["run_id"] = run_id
        self._scope.ids = {**self._scope.ids, "run_id": run_id}

    def entered(self) -> AbstractContextManager[None]:
        return self._scope.entered()

    async def finish(self, error: BaseException | None, awaited: bool) -> None:
        await self._end(error or self.stopped_by, awaited)

    @classmethod
    @contained
    def _make(cls, instance: Any, function: Any, args: Any, kwargs: Any) -> Self | None:
        call = cls(instance, function, args, kwargs)
        fields = call.fields()
        if fields is None:
            return None
        Operation.__init__(call, cls.kind, fields, default, cls.source)
        call._silent, call._spanless = cls.silent, call.is_spanless()
        return call

    async def _run(self, awaited: bool) -> Any:
        asked = {k: copy(v) for k, v in self._fields.items() if v and k not in self.carried}
        try:
            await self._begin(awaited)
        except HookDenied as denial:
            return self.denied(denial)
        if not self.silent:
            warn_of_changes(self.data, asked)
        try:
            self.before()
            with self.entered():
                result = self._function(*self._args, **self._kwargs)
                result = await result if awaited and inspect.isawaitable(result) else result
        except BaseException as error:
            await self.finish(error, awaited)
            raise
        if self.is_stream(result):
            self._final = True
            return FollowedStream(result, self)
        contained(self.returned)(result)
        try:
            await self.finish(None, awaited)
        except HookDenied as denial:
            return self.denied(denial)
        return result if self.stopped_by or self.silent else self.after(result)
