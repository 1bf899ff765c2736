"""LangChain's retries and fallbacks must not repeat a denied request: each answer is paid for."""

import sys
from typing import Any

from otelhooks.kit import HookDenied, NoRetry, Overlay, rebound, seams


def _retrying(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """`with_retry` makes one of tenacity's loops for each call. End it at a denial."""
    loop = wrapped(*args, **kwargs)
    stop = loop.stop
    loop.stop = lambda state: isinstance(state.outcome.exception(), HookDenied) or stop(state)
    return loop


class _Fallbacks(Overlay):
    """What `with_fallbacks` makes, as its methods see it: it handles a denial only if told to."""

    @property
    def exceptions_to_handle(self) -> Any:
        """An `except` clause reads this, while its exception is the current one."""
        handled = self._target.exceptions_to_handle
        is_denied = isinstance(sys.exc_info()[1], HookDenied)
        return () if is_denied and HookDenied not in handled else handled


def _falling_back(wrapped: Any, real: Any, args: Any, kwargs: Any) -> Any:
    return rebound(wrapped, _Fallbacks(real))(*args, **kwargs)


SEAMS = [
    NoRetry(
        "langgraph.pregel._retry:_should_retry_on",
        "langchain.agents.middleware.model_fallback:should_fallback_on",
    ),
    NoRetry("langchain.agents.middleware._retry:should_retry_exception", everywhere=True),
    *seams(
        "langchain_core.runnables.fallbacks:RunnableWithFallbacks",
        **dict.fromkeys(("invoke", "ainvoke", "stream", "astream"), _falling_back),
    ),
    *seams(
        "langchain_core.runnables.retry:RunnableRetry",
        _sync_retrying=_retrying,
        _async_retrying=_retrying,
    ),
]
