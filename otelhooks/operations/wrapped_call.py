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
from otelhooks.operations.lifecycle import Lifecycle
from otelhooks.operations.streams import Stream


class WrappedCall:
    """Asks the before-hooks, makes the call, and gives its result or error to the after-hooks.

    What the function returns decides when the operation ends, since a decorator may hide that it is
    async or a generator: a coroutine is awaited first, and a stream is followed to its end.
    """

    stopped_by: BaseException | None = None
    """Set it if the call failed or was denied, although it returned. No after-hook is asked."""
    reported_failure: BaseException | None = None
    """Set it if the result reports a failure. The span fails, and the after-hooks still get it."""
    is_whole = False
    """Set it once a stream's answer is out. Leaving the rest unread then cancels nothing."""

    control_flow: Mapping[str, Outcome] = {}
    """The names of the library's exceptions that are no errors, and the outcome that each means."""

    _lifecycle: Lifecycle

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

    async def finish(self, result: Any, awaited: bool = True) -> Any:
        """Ask the after-hooks about the result, or follow a stream.

        Returns what the caller gets.
        """
        if self.is_stream(result):
            return self._hand_out(result)
        return await self._put_to_hooks(result, awaited)

    def _run(self) -> Any:
        before = copy_context()
        try:
            return self._run_steps()
        except BaseException as error:
            self._lifecycle.recover(error, before)
            raise

    async def _arun(self) -> Any:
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
        return run_now(self.finish(result, awaited=False))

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
        return await self.finish(result, awaited=True)

    async def _put_to_hooks(self, result: Any, awaited: bool) -> Any:
        contained(self.returned)(result)
        try:
            await self._end(None, awaited)
        except HookDenied as denial:
            return self.denied(denial)
        return self.after(result) if self.stopped_by is None else result

    def _hand_out(self, source: Any) -> Any:
        """What the caller gets in place of the stream that the function returned."""
        return Stream(source, self._lifecycle.scope, self).as_generator()

    def _note_or_hold(self, chunk: Any) -> bool:
        raise NotImplementedError

    async def _pass_chunk(self, chunk: Any, awaited: bool) -> Any:
        raise NotImplementedError

    async def _end_stream(self, error: BaseException | None, awaited: bool) -> None:
        # Python drops an unfinished stream in a global last of all, when nothing can be imported.
        if self._lifecycle.scope.ended or is_finalizing():
            return
        contained(self.stream_ended)()
        is_left_unread = self.is_whole and not isinstance(error, Exception)
        await self._end(None if is_left_unread else error, awaited, result_is_out=True)

    async def _end(
        self, error: BaseException | None, awaited: bool, result_is_out: bool = False
    ) -> None:
        error = self.stopped_by if error is None else error  # An exception may be falsy.
        means = meaning_of(error, self.control_flow)
        await self._lifecycle.end(
            error,
            awaited,
            result_is_out=result_is_out,
            reported_failure=self.reported_failure,
            means=means,
        )


def meaning_of(error: BaseException | None, control_flow: Mapping[str, Outcome]) -> Outcome | None:
    """The outcome that `control_flow` gives to `error`, if any.

    It goes by the name of the error's class or of a base, so that the library need not be imported.
    """
    names = (cls.__name__ for cls in type(error).__mro__)
    return next((control_flow[name] for name in names if name in control_flow), None)
