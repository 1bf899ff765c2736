"""selectools: its observer events, and spans for its runs, model calls, tools and observers.

Tool calls are operations, so hooks can stop them. Everything else can only be heard.
"""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import (
    Failed,
    Integration,
    LibraryCall,
    LibraryEvent,
    Overlay,
    arguments_of,
    contained,
    is_traced_by_another,
    seams,
)

_OF_OPERATIONS = ("on_tool_start", "on_tool_end", "on_tool_error")

_starting: ContextVar[dict[str, Any]] = ContextVar("otelhooks.selectools")
"""The latest `on_tool_start`, which has the ids that `Tool.execute` is not given."""


class _Run(LibraryCall):
    """An agent's or a graph's run. Its events come from `_relay`."""

    kind, source, has_hooks = "agent", "selectools", False

    def fields(self) -> Mapping[str, Any] | None:
        outer = _Run.current()
        if outer is not None and outer.instance is self.instance:  # A graph's run calls its arun.
            return None
        return {"agent_name": getattr(self.instance, "name", None)}


class _Chat(LibraryCall):
    """A request to the provider. Its answer and its usage come from `_relay`."""

    kind, source, has_hooks = "llm", "selectools", False

    def fields(self) -> Mapping[str, Any]:
        agent = self.instance
        return {"model": agent._effective_model, "provider": getattr(agent.provider, "name", None)}

    def returned(self, result: Any) -> None:
        if "response" not in self.results:  # It turns the provider's error into a message.
            self.stopped_by = Failed(result.content)

    def has_span(self) -> bool:
        return not is_traced_by_another(str(getattr(self.instance.provider, "name", None)))


class _Tool(LibraryCall):
    """A tool's call, which our hooks can rewrite or stop."""

    kind, source, rewritable = "tool", "selectools", ("tool_input",)

    def fields(self) -> Mapping[str, Any]:
        name, started = self.instance.name, _starting.get({})
        ids = {k: started[k] for k in ("run_id", "call_id") if started.get("tool_name") == name}
        started["call"] = self
        return {**ids, "tool_name": name, "tool_input": dict(self.arguments["params"])}

    def before(self) -> None:
        self.replace("params", self.data.tool_input)

    def returned(self, result: Any) -> None:
        self.set(tool_output=result)

    def after(self, result: Any) -> Any:
        return self.data.tool_output


@contained
def _relay(method: str, args: Any, kwargs: Any = None) -> None:
    """Pass one of its notifications to our subscribers, and to the operation that it is about."""
    from selectools.observer import AgentObserver

    declared = getattr(AgentObserver(), method, None)
    data = arguments_of(declared, args, kwargs or {}) if declared else {}
    if method == "on_tool_start":
        _starting.set(data)
    elif method == "on_tool_error" and (call := _starting.get({}).get("call")):
        call.give_up(data["error"])  # After a time-out, the tool is still running in its thread.
    elif method == "on_run_start" and (run := _Run.current()):
        run.name_run(data["run_id"])
    elif method == "on_llm_end" and (chat := _Chat.current()):
        chat.set(response=data["response"], usage=data["usage"])
    if method not in _OF_OPERATIONS:
        _event(method, data).announce()


def _event(method: str, data: Mapping[str, Any] | None = None) -> LibraryEvent:
    name = "agent." + method.removeprefix("a_").removeprefix("on_")
    return LibraryEvent(name, "selectools", data)


def _timed(observers: Iterable[Any], method: str) -> list[Any]:
    """Each observer, with `method` timed if its class overrides the one that does nothing."""

    def with_span(observer: Any) -> Any:
        handler = getattr(observer, method, None)
        owner = getattr(handler, "__qualname__", "").partition(".")[0]
        if not callable(handler) or owner in ("AgentObserver", "AsyncAgentObserver"):
            return observer
        timed = _event(method).timed(handler)
        return observer if timed is handler else Overlay(observer, **{method: timed})

    return list(map(with_span, observers))


def _observed_by(agent: Any, observers: list[Any]) -> Any:
    return Overlay(agent, config=Overlay(agent.config, observers=observers))


def _notify_observers(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    _relay(args[0], args[1:])
    observed = _observed_by(agent, _timed(agent.config.observers, args[0]))
    return wrapped.__func__(observed, *args, **kwargs)


async def _anotify_observers(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    """Always called beside `_notify_observers`, which has relayed the event."""
    observed = _observed_by(agent, _timed(agent.config.observers, f"a_{args[0]}"))
    return await wrapped.__func__(observed, *args, **kwargs)


def _wire_fallback(wrapped: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    """It reports a fallback only to an agent that has observers."""
    return wrapped.__func__(_observed_by(agent, agent.config.observers or [None]), *args, **kwargs)


def _notify_graph(wrapped: Any, graph: Any, args: Any, kwargs: Any) -> Any:
    _relay(args[0], args[1:], kwargs)
    observed = Overlay(graph, _observers=_timed(graph._observers, args[0]))
    return wrapped.__func__(observed, *args, **kwargs)


def _notify_suite(wrapped: Any, suite: Any, args: Any, kwargs: Any) -> Any:
    method, config = f"on_{args[0]}", getattr(suite.agent, "config", None)
    _relay(method, (), kwargs)
    if not getattr(config, "observers", None):
        return wrapped(*args, **kwargs)
    agent = _observed_by(suite.agent, _timed(suite.agent.config.observers, method))
    return wrapped.__func__(Overlay(suite, agent=agent), *args, **kwargs)


async def _run_magentic(wrapped: Any, supervisor: Any, args: Any, kwargs: Any) -> Any:
    """It calls its observers itself, for this one event."""
    method = "on_supervisor_replan"
    listener = Overlay(object(), **{method: lambda *said: _relay(method, said)})
    observers = [listener, *_timed(supervisor._observers, method)]
    return await wrapped.__func__(Overlay(supervisor, _observers=observers), *args, **kwargs)


_AGENT = "selectools.agent.core:Agent"
_GRAPH = "selectools.orchestration.graph:AgentGraph"

_SEAMS = [
    *seams(_AGENT, run=_Run.sync, arun=_Run.awaiting, astream=_Run.async_generator),
    *seams(_AGENT, _call_provider=_Chat.sync, _acall_provider=_Chat.awaiting),
    *seams(_AGENT, _notify_observers=_notify_observers, _anotify_observers=_anotify_observers),
    *seams(_AGENT, _wire_fallback_observer=_wire_fallback),
    *seams("selectools.tools.base:Tool", execute=_Tool.sync, aexecute=_Tool.awaiting),
    *seams(_GRAPH, arun=_Run.awaiting, astream=_Run.async_generator, _notify=_notify_graph),
    *seams("selectools.orchestration.supervisor:SupervisorAgent", _run_magentic=_run_magentic),
    *seams("selectools.evals.suite:EvalSuite", _notify_observers=_notify_suite),
]

INTEGRATION = Integration("selectools", ["selectools"], _SEAMS, versions={"selectools": "==1.3.0"})
