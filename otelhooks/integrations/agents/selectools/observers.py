"""Relays what selectools tells its observers to our subscribers, and times each observer."""

from collections.abc import Iterable, Mapping
from typing import Any

from otelhooks.integrations.agents.selectools.calls import AGENT, GRAPH, Chat, Run, starting
from otelhooks.kit import (
    LibraryEvent,
    Overlay,
    Subscribers,
    arguments_of,
    contained,
    field,
    rebound,
    run_now,
    seams,
)

_observers = Subscribers("selectools")

_OPERATION_EVENTS = ("on_tool_start", "on_tool_end", "on_tool_error")
_READ_AS_SENT = {
    "selectools.providers.anthropic_provider",
    "selectools.providers.azure_openai_provider",
    "selectools.providers.gemini_provider",
    "selectools.providers.litellm_provider",
    "selectools.providers.ollama_provider",
    "selectools.providers.openai_provider",
}
"""The providers whose requests are put to the guards as they leave the process."""


@contained
def _relay(method: str, args: Any, kwargs: Any = None) -> None:
    """Pass one of its notifications to our subscribers, and to the operation that it is about."""
    from selectools.observer import AgentObserver

    declared = getattr(AgentObserver(), method, None)
    data = arguments_of(declared, args, kwargs or {}) if declared else {}
    if method == "on_tool_start":
        starting.set(data)
    elif method == "on_tool_error" and (call := starting.get({}).get("call")):
        # After a time-out, the tool is still running in its thread.
        run_now(call.end(error=data["error"], awaited=False))
    elif method == "on_run_start" and (run := Run.current()):
        run.name_run(data["run_id"])
    elif method == "on_llm_end" and (chat := Chat.current()):
        chat.set(response=data["response"], usage=data["usage"])
    if method not in _OPERATION_EVENTS:
        _event(method, data).announce()


def _event(method: str, data: Mapping[str, Any] | None = None) -> LibraryEvent:
    name = "agent." + method.removeprefix("a_").removeprefix("on_")
    is_a_request = data is not None and method in ("on_llm_start", "on_llm_end")
    skips_guards = is_a_request and _is_read(
        field(Chat.current() or Run.current(), "instance.provider")
    )
    return LibraryEvent(name, "selectools", data, skips_guards=skips_guards)


def _is_read(provider: Any) -> bool:
    if type(provider).__module__ == "selectools.providers.fallback":
        return all(map(_is_read, provider.providers))
    return type(provider).__module__ in _READ_AS_SENT


def _timed(observers: Iterable[Any], method: str) -> list[Any]:
    """Each observer, with `method` timed if its class overrides the one that does nothing."""

    def with_span(observer: Any) -> Any:
        handler = getattr(observer, method, None)
        owner = getattr(handler, "__qualname__", "").partition(".")[0]
        if not callable(handler) or owner in ("AgentObserver", "AsyncAgentObserver"):
            return observer
        timed = _observers.timed(_event(method), handler, subscriber=handler)
        return observer if timed is handler else Overlay(observer, **{method: timed})

    return list(map(with_span, observers))


def _observed_by(agent: Any, observers: list[Any]) -> Any:
    return Overlay(agent, config=Overlay(agent.config, observers=observers))


def _notify_observers(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    _relay(args[0], args[1:])
    observed = _observed_by(agent, _timed(agent.config.observers, args[0]))
    return rebound(wrapped, observed)(*args, **kwargs)


async def _anotify_observers(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    """Always called beside `_notify_observers`, which has relayed the event."""
    method = f"a_{args[0]}"
    observers = [
        _as_their_async_observer(each, method) for each in _timed(agent.config.observers, method)
    ]
    return await rebound(wrapped, _observed_by(agent, observers))(*args, **kwargs)


def _as_their_async_observer(observer: Any, method: str) -> Any:
    """Make our `AsyncAgentObserver` pass for selectools' own, the only kind that it awaits."""
    from selectools.observer import AsyncAgentObserver

    bases = ((cls.__module__.partition(".")[0], cls.__name__) for cls in observer.__class__.__mro__)
    if ("otelhooks", "AsyncAgentObserver") not in bases:
        return observer
    handler = getattr(observer, method, None)
    return Overlay(AsyncAgentObserver(), blocking=observer.blocking, **{method: handler})


def _wire_fallback(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    """Pretend that the agent has an observer, or selectools would not report a fallback."""
    return rebound(wrapped, _observed_by(agent, agent.config.observers or [None]))(*args, **kwargs)


def _notify_graph(wrapped: Any, graph: Any, args: Any, kwargs: Any) -> Any:
    _relay(args[0], args[1:], kwargs)
    observed = Overlay(graph, _observers=_timed(graph._observers, args[0]))
    return rebound(wrapped, observed)(*args, **kwargs)


def _notify_suite(wrapped: Any, suite: Any, args: Any, kwargs: Any) -> Any:
    method, config = f"on_{args[0]}", getattr(suite.agent, "config", None)
    _relay(method, (), kwargs)
    if not getattr(config, "observers", None):
        return wrapped(*args, **kwargs)
    agent = _observed_by(suite.agent, _timed(suite.agent.config.observers, method))
    return rebound(wrapped, Overlay(suite, agent=agent))(*args, **kwargs)


async def _run_magentic(wrapped: Any, supervisor: Any, args: Any, kwargs: Any) -> Any:
    """Listen as an extra observer, since a supervisor sends this one event without `_notify`."""
    method = "on_supervisor_replan"
    listener = Overlay(object(), **{method: lambda *said: _relay(method, said)})
    observers = [listener, *_timed(supervisor._observers, method)]
    return await rebound(wrapped, Overlay(supervisor, _observers=observers))(*args, **kwargs)


SEAMS = [
    *seams(AGENT, _notify_observers=_notify_observers, _anotify_observers=_anotify_observers),
    *seams(AGENT, _wire_fallback_observer=_wire_fallback),
    *seams(GRAPH, _notify=_notify_graph),
    *seams("selectools.orchestration.supervisor:SupervisorAgent", _run_magentic=_run_magentic),
    *seams("selectools.evals.suite:EvalSuite", _notify_observers=_notify_suite),
]
