"""`@tool`: each call of a function as a tool operation."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, overload

from otelhooks.core import probes, tool_ledger
from otelhooks.core.faults import unguarded
from otelhooks.core.registry import HookRegistry, default
from otelhooks.core.results import HookDenied
from otelhooks.core.subscriptions import is_async
from otelhooks.core.values import MIB, weight
from otelhooks.operations.lifecycle import Lifecycle
from otelhooks.operations.streams import async_yield_from
from otelhooks.operations.tool_arguments import Arguments, Parameters
from otelhooks.operations.wrapped_call import WrappedCall

MAX_KEPT = 16 * MIB
"""How much of a stream is kept for `after_tool`."""

_TOO_LONG = (
    "otelhooks: the after_tool guards of %s saw only the start of its stream. "
    "A guard on agent.tool_chunk sees all of it"
)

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
    parameters = Parameters(function)
    if registry in (None, default):
        tool_ledger.covered.add(tool_name)

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _DecoratedCall:
        return _DecoratedCall(
            function, Arguments(parameters, args, kwargs), tool_name, registry or default
        )

    def call(*args: Any, **kwargs: Any) -> Any:
        return prepare(args, kwargs).perform()

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await prepare(args, kwargs).aperform()

    def stream(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from call(*args, **kwargs) or ())

    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(async_yield_from(acall))
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(stream)
    return functools.wraps(function)(acall if is_async(function) else call)


class _DecoratedCall(WrappedCall):
    """One call of a `@tool`. The hooks see its arguments by name, and each chunk of a stream."""

    def __init__(
        self, function: Any, arguments: Arguments, name: str, registry: HookRegistry
    ) -> None:
        self._function, self._arguments = function, arguments
        self._name, self._registry = name, registry
        self._chunks: list[Any] = []
        self._room = 0
        """The bytes left for chunks. It is negative once one has been left out."""
        is_guarded = bool(registry.table.guards("before_tool", name))
        if is_guarded:
            arguments.warn_if_unnamed(name)
        fields = {"tool_name": name, "tool_input": arguments.by_name(may_be_changed=is_guarded)}
        self._lifecycle = Lifecycle("tool", fields, registry)

    def returned(self, result: Any) -> None:
        self.set(tool_output=result)

    def after(self, result: Any) -> Any:
        return self.data.tool_output

    def denied(self, denial: HookDenied) -> None:
        if denial.decision.decision != "block":
            raise denial

    def _invoke(self) -> Any:
        args, kwargs = self._arguments.call_for(self.data.tool_input)
        return self._function(*args, **kwargs)

    def _hand_out(self, source: Any) -> Any:
        self._room = MAX_KEPT if self._is_heard() else -1
        return super()._hand_out(source)

    def _is_heard(self) -> bool:
        """Whether a subscriber or a backend gets the result."""
        probe = probes.active
        return bool(self._registry.table.route("after_tool") or (probe and probe.exports_answers()))

    def _note_or_hold(self, chunk: Any) -> bool:
        return True

    async def _pass_chunk(self, chunk: Any, awaited: bool) -> Any:
        fields = {"tool_name": self.data.tool_name, "chunk": chunk}
        decision = await self._lifecycle.ask("agent.tool_chunk", fields, awaited)
        if not decision:
            raise HookDenied(decision) from decision.error
        chunk = decision.data.chunk
        if self._room >= 0:
            self._room -= weight(chunk)
            self._chunks += [chunk] if self._room >= 0 else []
        return chunk

    async def _end_stream(self, error: BaseException | None, awaited: bool) -> None:
        chunks, self._chunks = self._chunks, []
        if error is None and not self._lifecycle.scope.ended and self._is_heard():
            is_text = all(isinstance(chunk, str) for chunk in chunks)
            self.set(tool_output="".join(chunks) if is_text else chunks)
            if self._room < 0:
                self.set(truncated=True)
                if self._registry.table.guards("after_tool", self._name):
                    unguarded("after_tool", "too_long", _TOO_LONG, self._name)
        await super()._end_stream(error, awaited)
