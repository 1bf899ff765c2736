"""`@tool`: each call of a function as a tool operation."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, overload

from otelhooks.core import tool_ledger
from otelhooks.core.annotations import signature_of
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import HookDenied
from otelhooks.core.subscriptions import is_async
from otelhooks.operations.lifecycle import Lifecycle
from otelhooks.operations.streams import async_yield_from
from otelhooks.operations.wrapped_call import WrappedCall

MAX_CHUNKS = 10_000

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, *, name: str | None = None, registry: HookRegistry | None = None) -> F: ...
@overload
def tool(*, name: str | None = None, registry: HookRegistry | None = None) -> Callable[[F], F]: ...
def tool(
    function: Any = None, /, *, name: str | None = None, registry: HookRegistry | None = None
) -> Any:
    """Make each call of a function a tool operation. Use it as `@tool` or `@tool(name=...)`.

    Hooks on `before_tool` may rewrite the arguments, and hooks on `after_tool` the result. If they
    deny, the call raises `HookDenied`. If they block, it returns `None`.

    Args:
        function: A function or a generator, sync or async.
        name: The `tool_name` in its events. By default, the function's name.
        registry: Whose hooks to ask, if not those of the default registry.
    """
    if function is None:
        return functools.partial(tool, name=name, registry=registry)
    if not callable(function):
        raise TypeError(f"@tool goes on a function, not on {function!r}; a name goes in name=")
    tool_name = name or getattr(function, "__name__", type(function).__name__)
    signature = signature_of(function)
    if registry in (None, default):
        tool_ledger.covered.add(tool_name)

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _ToolCall:
        return _ToolCall(function, signature.bind(*args, **kwargs), tool_name, registry or default)

    def call(*args: Any, **kwargs: Any) -> Any:
        return prepare(args, kwargs)._run()

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await prepare(args, kwargs)._arun()

    def stream(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from call(*args, **kwargs) or ())

    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(async_yield_from(acall))
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(stream)
    return functools.wraps(function)(acall if is_async(function) else call)


class _ToolCall(WrappedCall):
    """One call of a `@tool`. The hooks see its arguments by name, and each chunk of a stream."""

    def __init__(
        self, function: Any, bound: inspect.BoundArguments, name: str, registry: HookRegistry
    ) -> None:
        bound.apply_defaults()
        self._function = function
        self._parameters = list(bound.signature.parameters.values())
        self._chunks: list[Any] = []
        arguments = dict(bound.arguments)
        first = self._parameters[0].name if self._parameters else ""
        in_class = "." in getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
        self._receiver = [arguments.pop(first)] if in_class and first in ("self", "cls") else []
        if self._parameters and self._parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(arguments.pop(self._parameters[-1].name))
        self._lifecycle = Lifecycle("tool", {"tool_name": name, "tool_input": arguments}, registry)

    def returned(self, result: Any) -> None:
        self.set(tool_output=result)

    def after(self, result: Any) -> Any:
        return self.data.tool_output

    def denied(self, denial: HookDenied) -> None:
        if denial.decision.decision != "block":
            raise denial

    def _invoke(self) -> Any:
        named, positional = dict(self.data.tool_input), list(self._receiver)
        for parameter in self._parameters[len(self._receiver) :]:
            if parameter.name not in named or parameter.kind > parameter.VAR_POSITIONAL:
                break
            value = named.pop(parameter.name)
            positional += value if parameter.kind is parameter.VAR_POSITIONAL else [value]
        return self._function(*positional, **named)

    def _note_or_hold(self, chunk: Any) -> bool:
        return True

    async def _pass_chunk(self, chunk: Any, awaited: bool) -> Any:
        fields = {"tool_name": self.data.tool_name, "chunk": chunk}
        decision = await self._lifecycle.ask("agent.tool_chunk", fields, awaited)
        if not decision:
            raise HookDenied(decision) from decision.error
        if len(self._chunks) < MAX_CHUNKS:
            self._chunks.append(decision.data.chunk)
        return decision.data.chunk

    async def _end_stream(self, error: BaseException | None, awaited: bool) -> None:
        if error is None:
            is_text = all(isinstance(chunk, str) for chunk in self._chunks)
            self.set(tool_output="".join(self._chunks) if is_text else self._chunks)
        await super()._end_stream(error, awaited)
