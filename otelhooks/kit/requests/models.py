"""The seam on a framework's model, for requests that can't be read as they leave."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Generator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    aclosing,
    closing,
    nullcontext,
    suppress,
)
from functools import partial, wraps
from itertools import islice
from typing import Any, ClassVar

from otelhooks.core.answers import warn_of_changes
from otelhooks.core.blocks import asynccontextmanager
from otelhooks.core.faults import contained, unguarded
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.kit.requests import watching
from otelhooks.kit.requests.request import Request
from otelhooks.kit.requests.senders import Sender
from otelhooks.operations.plain import plain
from otelhooks.operations.streams import HeldStream, Stream
from otelhooks.patching.introspect import field, parameters

_ANSWER = ("response", "tool_calls", "usage", "finish_reason")
_MAX_MODELS = 1000
_UNSEEN = (
    "otelhooks: %s answered with no request that we could read, so its guards were asked too late. "
    "From now on they are asked before it is called"
)
_is_read_below: dict[tuple[object, ...], bool] = {}
"""What the calls of each model have shown so far: whether its requests are seen as they leave."""


class ModelRequest(Request):
    """A call of a framework's model. It serves where we can't read the request as it leaves.

    For a model in `sent_by_clients`, or one whose request has been read before, this seam stays
    silent, and only checks that a request is seen. For any other, it is the operation.
    """

    sent_by_clients: ClassVar[Collection[str]] = ()
    """Each `route` that is tested to send requests that we read, or to pass on to another model."""

    PASSES_ON = "passes on"
    """The `route` of a call that sends nothing itself."""

    readable = (*Request.readable, "model", "provider", "messages", "system_prompt", *_ANSWER)

    def fields(self) -> Mapping[str, Any] | None:
        said = self.declared("messages") if "messages" in self.reads else self.first_argument()
        said = [{"role": "user", "content": said}] if isinstance(said, str) else said or []
        messages = [each if isinstance(each, Mapping) else plain(each) for each in said]
        more = {key: self.declared(key) for key in self.reads.keys() & {"system_prompt"}}
        return self.request(self.declared("model"), self.declared("provider"), messages, **more)

    def returned(self, result: Any) -> None:
        self.set(**{key: self.declared(key, result=result) for key in _ANSWER if key in self.reads})

    def route(self) -> str | None:
        """Whose code answers the call: by default "module:Class", of the method that is called.

        None says that hooks must be asked here, whatever earlier calls have shown.
        """
        return self.route_of(self._function)

    def is_from_a_cache(self, result: Any) -> bool:
        """Whether the library has answered by itself, so that no request was to be seen."""
        return False

    def is_preamble(self, chunk: Any) -> bool:
        """Whether an async generator may yield this chunk before it has sent its request."""
        return False

    def is_sent_later(self, result: Any) -> bool:
        """Whether `result` is a stream that sends its request only once it is read."""
        return False

    @staticmethod
    def route_of(method: Any) -> str:
        return f"{method.__module__}:{method.__qualname__.rpartition('.')[0]}"

    def first_argument(self) -> Any:
        """The messages or texts. A subclass may give them any name, or take them in `*args`."""
        if self._args:
            return self._args[0]
        return field(self._kwargs, [*parameters(self._function), *self._kwargs])

    def request_for_texts(
        self, model: Any, provider: Any, texts: Any, **more: Any
    ) -> dict[str, Any]:
        """What `fields` returns for texts to complete or embed. `prompt` has them all."""
        listed = [str(each) for each in texts] if isinstance(texts, list | tuple) else [str(texts)]
        messages = [{"role": "user", "content": text} for text in listed]
        return self.request(model, provider, messages, prompt="\n".join(listed), **more)

    def has_span(self) -> bool:
        return (self._run_above is None or self._run_above.has_span()) and super().has_span()

    @classmethod
    def sync(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        if (watch := cls._watch(function, instance, args, kwargs)) is None:
            return super().sync(function, instance, args, kwargs)
        with watch:
            result = function(*args, **kwargs)
            if inspect.isgenerator(result) and not watch.call.is_sent_later(result):
                result = _started(result)
        late = watch.late(result)
        return result if late is None else late.perform()

    @classmethod
    async def awaiting(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        if (watch := cls._watch(function, instance, args, kwargs)) is None:
            return await super().awaiting(function, instance, args, kwargs)
        with watch:
            result = await function(*args, **kwargs)
        late = watch.late(result)
        return result if late is None else await late.aperform()

    @classmethod
    async def async_generator(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> AsyncGenerator[Any, Any]:
        if (watch := cls._watch(function, instance, args, kwargs)) is None:
            chunks = super().async_generator(function, instance, args, kwargs)
        else:
            with watch:
                source = function(*args, **kwargs)
            async with AsyncExitStack() as unless_started:
                unless_started.push_async_callback(source.aclose)
                while (first := await watch.next_of(source)) and watch.is_preamble(*first):
                    yield first[0]
                unless_started.pop_all()
            chunks = _resumed(first, source)
            if (late := watch.late(chunks)) is not None:
                chunks = await late.aperform()
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    @classmethod
    @asynccontextmanager
    async def async_context(
        cls, function: Any, instance: Any, args: Any, kwargs: Any
    ) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            opening: AbstractAsyncContextManager[Any]
            if (watch := cls._watch(function, instance, args, kwargs)) is None:
                opening = super().async_context(function, instance, args, kwargs)
            else:
                with watch:
                    value = await stack.enter_async_context(function(*args, **kwargs))
                late = watch.late(nullcontext(value))
                opening = nullcontext(value) if late is None else late.around_block()
            yield await stack.enter_async_context(opening)

    @classmethod
    @contained
    def _watch(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> "_Watch | None":
        """A watch for this call, if its request will be asked about further down."""
        call, outer = cls(function, instance, args, kwargs), cls.current()
        calls_super = instance is not None and outer is not None and outer.instance is instance
        passes_on = calls_super or (route := call.route()) == cls.PASSES_ON
        if not passes_on:
            is_read = route and _is_read_below.get(call._model(), route in cls.sent_by_clients)
            if not (is_read and watching.requests.is_on):
                return None
        return _Watch(call, partial(cls._for, function, instance, args, kwargs), passes_on)

    def answer_with(self, result: Any) -> None:
        """The model has given `result` with no request that we could read, so it isn't called."""
        if not self.is_from_a_cache(result):
            _is_read_below[self._model()] = False
            if default.table.guards("before_llm"):
                unguarded("before_llm", "not_asked", _UNSEEN, self.route())
        self._function = wraps(self._function)(lambda *_, **__: result)

    def _model(self) -> tuple[object, ...]:
        name = field(self.instance, ["model_name", "model_id", "model"])
        name = name or self.arguments.get("model")
        return self.route(), type(self.instance), name if isinstance(name, str) else None

    def _follow(self, source: Any, kind: type[Stream] = Stream) -> Stream:
        return super()._follow(source, HeldStream if self.holds_stream() else kind)

    async def _end_stream(self, error: BaseException | None, awaited: bool) -> None:
        """Ask the after-hooks before the reader learns that the stream is over."""
        if error is not None or self._lifecycle.scope.ended:
            await super()._end_stream(error, awaited)
            return
        contained(self.stream_ended)()
        try:
            await self._end(None, awaited)
        except HookDenied as denial:
            self.denied(denial)
        warn_of_changes(self.data, {"response": self.results.get("response")})

    async def _end(self, error: BaseException | None, awaited: bool, is_late: bool = False) -> None:
        inside, response = self._lifecycle.scope.call, self.results.get("response")
        # Any request would not do: a model may call another to check a prompt, and then answer.
        was_read = inside is not None and error is None and inside.has_judged(response)
        if was_read and len(_is_read_below) < _MAX_MODELS:
            _is_read_below.setdefault(self._model(), True)
        await super()._end(error, awaited, is_late)


class _Watch(Sender):
    """Stands above the request of a model's call, in place of an operation."""

    def __init__(
        self, call: ModelRequest, as_operation: Callable[[], ModelRequest | None], passes_on: bool
    ) -> None:
        """A call that only `passes_on` to another model is not expected to send a request."""
        self.call, self._as_operation, self.saw_request = call, as_operation, passes_on

    def has_span(self) -> bool:
        return self.call.has_span()

    def asks_about(self, tool_name: str) -> bool:
        return self.call.asks_about(tool_name)

    async def next_of(self, chunks: AsyncGenerator[Any, Any]) -> list[Any]:
        """The next chunk, for which the request may be sent. At the stream's end, none."""
        with self, suppress(StopAsyncIteration):
            return [await anext(chunks)]
        return []

    def is_preamble(self, chunk: Any) -> bool:
        return not self.saw_request and bool(contained(self.call.is_preamble)(chunk))

    def __exit__(self, *raised: Any) -> None:
        """A model may wrap each error in one of its own. Its caller must get the denial itself."""
        super().__exit__()
        if isinstance(denial := getattr(raised[1], "__cause__", None), HookDenied):
            raise denial from denial.decision.error

    def late(self, result: Any) -> ModelRequest | None:
        """If no request was seen after all, an operation that puts `result` to the hooks."""
        if self.saw_request or self.call.is_sent_later(result):
            return None
        if (call := self._as_operation()) is not None:
            call.answer_with(result)
        return call


def _started(chunks: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Run a stream up to its first chunk, by when its request has been sent."""
    first = list(islice(chunks, 1))

    def again() -> Generator[Any, Any, Any]:
        with closing(chunks):
            yield from first
            return (yield from chunks)

    return again()


async def _resumed(first: list[Any], rest: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, Any]:
    async with aclosing(rest):
        for chunk in first:
            yield chunk
        async for chunk in rest:
            yield chunk
