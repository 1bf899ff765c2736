"""LangChain's retry helpers must not repeat a denied request: each answer is paid for."""

from typing import Any

from otelhooks.kit import HookDenied, Seam, seams


def _unless_denied(should_retry: Any, _: Any, args: Any, kwargs: Any) -> Any:
    is_denied = any(isinstance(each, HookDenied) for each in (*args, *kwargs.values()))
    return not is_denied and should_retry(*args, **kwargs)


def _retrying(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """`with_retry` makes one of tenacity's loops for each call. End it at a denial."""
    loop = wrapped(*args, **kwargs)
    stop = loop.stop
    loop.stop = lambda state: isinstance(state.outcome.exception(), HookDenied) or stop(state)
    return loop


SEAMS = [
    Seam("langgraph.pregel._retry", "_should_retry_on", _unless_denied),
    Seam(
        "langchain.agents.middleware._retry",
        "should_retry_exception",
        _unless_denied,
        everywhere=True,
    ),
    *seams(
        "langchain_core.runnables.retry:RunnableRetry",
        _sync_retrying=_retrying,
        _async_retrying=_retrying,
    ),
]
