"""selectools: its observer events, and spans for its runs, model calls, tools and observers.

Tool calls are operations, so hooks can stop them. Everything else can only be heard.
"""

import inspect
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from otelhooks.core import events, probes
from otelhooks.core.dispatch import run_now
from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.firing import fire
from otelhooks.core.pipeline import Afterwards
from otelhooks.core.subscriptions import Subscriber
from otelhooks.patching.buses.subscribers import Overlay, is_traced_by_another, timed
from otelhooks.patching.introspect import arguments_of
from otelhooks.patching.library_call import Failed, Wrapped
from otelhooks.patching.seams import Seam, seams

_OF_OPERATIONS = ("on_tool_start", "on_tool_end", "on_tool_error")

_starting: ContextVar[dict[str, Any]] = ContextVar("otelhooks.selectools")


class _Run(Wrapped):
    kind, source, silent = "agent", "selectools", True

    def fields(self) -> Mapping[str, Any] | None:
        outer = _Run.current()
        if outer is not None and outer.instance is self.instance:  # A graph's run calls its arun.
            return None
        return {"agent_name": getattr(self.instance, "name", None)}


class _Chat(Wrapped):
    kind, source, silent = "llm", "selectools", True

    def fields(self) -> Mapping[str, Any]:
        agent = self.instance
        return {"model": agent._effective_model, "provider": getattr(agent.provider, "name", None)}

    def returned(self, result: Any) -> None:
        if "response" not in self._results:  # It turns the provider's error into a message.
            self.stopped_by = Failed(result.content)

    def is_spanless(self) -> bool:
        return is_traced_by_another(str(self._fields.get("provider")))


class _Tool(Wrapped):
    kind, source, carried = "tool", "selectools", ("tool_input",)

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
def _relay(method: str, args: Any, kwargs: Any = None) -> Emission:
    from selectools.observer import AgentObserver

    declared = getattr(AgentObserver(), method, None)
    data = arguments_of(declared, args, kwargs or {}) if declared else {}
    emission = Afterwards(_event(method), data, source="selectools")
    if method == "on_tool_start":
        _starting.set(data)
    elif method == "on_tool_error" and (call := _starting.get({}).get("call")):
        call.stopped_by = data[
            "error"
        ]  # After a time-out, the tool is still running in its thread.
        run_now(call.finish(None, awaited=False))
    elif method == "on_run_start" and (run := _Run.current()):
        run.name_run(data["run_id"])
    elif method == "on_llm_end" and (chat := _Chat.current()):
        chat.set(response=data["response"], usage=data["usage"])
    if method not in _OF_OPERATIONS:
        fire(emission)
    return emission


def _event(method: str) -> str:
    name = "agent." + method.removeprefix("a_").removeprefix("on_")
    return events.lookup(name) or name


def _timed(observers: Iterable[Any], method: str) -> list[Any]:
    """Each observer, with `method` timed if its class overrides the one that does nothing."""

    def with_span(observer: Any) -> Any:
        handler = getattr(observer, method, None)
        owner = getattr(handler, "__qualname__", "").partition(".")[0]
        if handler is None or owner in ("AgentObserver", "AsyncAgentObserver"):
            return observer
        timing = partial(timed, Emission(_event(method), {}), Subscriber.of(handler))

        def call(*args: Any, **kwargs: Any) -> Any:
            with timing():
                return handler(*args, **kwargs)

        async def acall(*args: Any, **kwargs: Any) -> Any:
            with timing():
                return await handler(*args, **kwargs)

        return Overlay(
            observer, **{method: acall if inspect.iscoroutinefunction(handler) else call}
        )

    return [with_span(o) for o in observers] if probes.active else list(observers)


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

SEAMS: list[Seam] = [
    *seams(_AGENT, run=_Run.sync, arun=_Run.awaiting, astream=_Run.async_generator),
    *seams(_AGENT, _call_provider=_Chat.sync, _acall_provider=_Chat.awaiting),
    *seams(_AGENT, _notify_observers=_notify_observers, _anotify_observers=_anotify_observers),
    *seams(_AGENT, _wire_fallback_observer=_wire_fallback),
    *seams("selectools.tools.base:Tool", execute=_Tool.sync, aexecute=_Tool.awaiting),
    *seams(_GRAPH, arun=_Run.awaiting, astream=_Run.async_generator, _notify=_notify_graph),
    *seams("selectools.orchestration.supervisor:SupervisorAgent", _run_magentic=_run_magentic),
    *seams("selectools.evals.suite:EvalSuite", _notify_observers=_notify_suite),
]
