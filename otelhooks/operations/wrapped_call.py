"""Running one call of a function as an operation, for `@tool` and for integrations alike."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import copy_context
from sys import is_finalizing
from typing import Any

from otelhooks.core.dispatch import run_now
from otelhooks.core.faults import contained
from otelhooks.core.probes import Outcome
from otelhooks.core.results import HookDenied
from otelhooks.operations.lifecycle import Ending, Lifecycle
from otelhooks.operations.streams import Stream


class Failed(Exception):
    """Stands for a failure that the library returned, where it might have raised."""

    __module__ = "otelhooks.kit"  # It is exported as an `error.type`.


class WrappedCall:
    """Asks the before-hooks, makes the call, and gives its result or error to the after-hooks.

    What the function returns decides when the operation ends, since a decorator may hide that it is
    async or a generator: a coroutine is awaited first, and a stream is followed to its end.
    """

    is_whole = False
    """Set it once a stream's answer is out. Leaving the rest unread then cancels nothing."""

    control_flow: Mapping[str, Outcome] = {}
    """The names of the library's exceptions that are no errors, and the outcome that each means."""

    _lifecycle: Lifecycle
    _ending = Ending()
    """How the call ends if its function returns. `failed` and `ends_as` change it."""

    # For subclasses to override.

    def returned(self, result: Any) -> None:
        """Note the result, with `set`."""

    def after(self, result: Any) -> Any:
        """What the caller gets. The after-hooks' changes are in `data`."""
        return result

    def denied(self, denial: HookDenied) -> Any:
        """What the caller gets when the hooks deny or block, at either end."""
        raise denial

    def is_stream(self, result: Any) -> bool:
        return inspect.isgenerator(result) or inspect.isasyncgen(result)

    def chunk(self, chunk: Any) -> None:
        """Note one piece of a result that is a stream."""

    def stream_ended(self) -> None:
        """Note what the pieces came to, with `set`."""

    def _invoke(self) -> Any:
        """Call the function, with the arguments as the hooks left them."""
        raise NotImplementedError

    # For subclasses to use.

    @property
    def data(self) -> Any:
        """The payload, as the latest hooks left it."""
        return self._lifecycle.data

    def set(self, **results: Any) -> None:
        """Add to what the after-hooks and the span get: `tool_output`, `response`, `usage`, ..."""
        self._lifecycle.set(results)

    def failed(self, why: object) -> None:
        """The result reports a failure. The span fails, and the after-hooks still get it."""
        if self._ending.has_result:
            self._ending = Ending.of(_as_error(why))._replace(has_result=True)

    def ends_as(self, outcome: Outcome, why: object = None) -> None:
        """There is no real result, so no after-hook is asked. Only its first call counts.

        The call has paused (`ask`), been refused (`deny`), been `cancelled`, or met an `error`.
        """
        if self._ending.has_result:
            self._ending = Ending(outcome, _as_error(outcome if why is None else why), False)

    async def end(
        self,
        result: Any = None,
        *,
        error: BaseException | None = None,
        is_late: bool = False,
        awaited: bool = True,
    ) -> Any:
        """End the call with its result or its error, and return what the caller gets.

        A stream is followed to its end first. If it `is_late`, the caller has the result already,
        and a hook's denial only gets a warning. A call that has ended already stays as it is.
        """
        if error is not None:
            return await self._end(error, awaited)
        if not is_late and self.is_stream(result):
            return self._hand_out(result)
        return await self._put_to_hooks(result, awaited, is_late)

    def perform(self) -> Any:
        """Take the whole call from its start to its end, and return what the caller gets."""
        before = copy_context()
        try:
            return self._run_steps()
        except BaseException as error:
            self._lifecycle.recover(error, before)
            raise

    async def aperform(self) -> Any:
        """The same for an async function."""
        return await self._recovering(self._arun_steps)

    async def _recovering(self, steps: Callable[..., Awaitable[Any]], *args: Any) -> Any:
        before = copy_context()
        try:
            return await steps(*args)
        except BaseException as error:
            self._lifecycle.recover(error, before)
            raise

    def _run_steps(self) -> Any:
        # The call is made outside any coroutine, which would turn a StopIteration into a
        # RuntimeError.
        try:
            run_now(self._lifecycle.begin(awaited=False))
        except HookDenied as denial:
            return self.denied(denial)
        try:
            with self._lifecycle.scope.entered():
                result = self._invoke()
        except BaseException as error:
            run_now(self._end(error, awaited=False))
            raise
        if inspect.iscoroutine(result):
            return self._recovering(self._await, lambda: result)
        return run_now(self.end(result, awaited=False))

    async def _arun_steps(self) -> Any:
        try:
            await self._lifecycle.begin(awaited=True)
        except HookDenied as denial:
            return self.denied(denial)
        return await self._await(self._invoke)

    async def _await(self, call: Callable[[], Any]) -> Any:
        try:
            with self._lifecycle.scope.entered():
                result = call()
                if inspect.isawaitable(result):
                    result = await result
        except BaseException as error:
            await self._end(error, awaited=True)
            raise
        return await self.end(result, awaited=True)

    async def _put_to_hooks(self, result: Any, awaited: bool, is_late: bool = False) -> Any:
        if self._lifecycle.scope.ended:
            return result
        self._note_result(result)
        try:
            await self._end(None, awaited, is_late)
        except HookDenied as denial:
            return self.denied(denial)
        return self.after(result) if self._ending.has_result and not is_late else result

    @contained
    def _note_result(self, result: Any) -> None:
        self.returned(result)

    def _hand_out(self, source: Any) -> Any:
        """What the caller gets in place of the stream that the function returned."""
        return self._follow(source).as_generator()

    def _follow(self, source: Any, kind: type[Stream] = Stream) -> Stream:
        return kind(source, self._lifecycle, self._note_or_hold, self._pass_chunk, self._end_stream)

    def _note_or_hold(self, chunk: Any) -> bool:
        """Note a chunk and return False, or return True to hold it for `_pass_chunk`."""
        raise NotImplementedError

    async def _pass_chunk(self, chunk: Any, awaited: bool) -> Any:
        """Put a chunk to the hooks, and return what the consumer gets."""
        raise NotImplementedError

    async def _end_stream(self, error: BaseException | None, awaited: bool) -> None:
        # Python drops an unfinished stream in a global last of all, when nothing can be imported.
        if self._lifecycle.scope.ended or is_finalizing():
            return
        contained(self.stream_ended)()
        is_left_unread = self.is_whole and not isinstance(error, Exception)
        await self._end(None if is_left_unread else error, awaited, is_late=True)

    async def _end(self, error: BaseException | None, awaited: bool, is_late: bool = False) -> None:
        """Every ending passes here. An exception may be falsy, so `error` is compared with None."""
        ending = self._ending if error is None else Ending.of(error, self.control_flow)
        await self._lifecycle.end(ending, awaited, is_late)


def _as_error(why: object) -> BaseException:
    return why if isinstance(why, BaseException) else Failed(why)
