"""A request to a model as an operation, whichever seam sees it."""

import json
from typing import Any

from otelhooks.core.emission import current_emission
from otelhooks.core.faults import contained, warn_once
from otelhooks.core.interrupts import suppress
from otelhooks.core.payloads import Unread
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied, of_a_request
from otelhooks.kit.agents.runs import AgentRun, conversation
from otelhooks.kit.calls.library_call import LibraryCall
from otelhooks.kit.requests import wanted_calls
from otelhooks.kit.requests.senders import note_request, raised_as, scope_above_requests, senders
from otelhooks.kit.requests.wanted_calls import WantedCall
from otelhooks.patching.introspect import field


class Request(LibraryCall):
    """A request to a model. A denial is raised, as a failed request would be."""

    kind = "llm"

    def __init__(self, function: Any, instance: Any, args: Any, kwargs: Any) -> None:
        super().__init__(function, instance, args, kwargs)
        scope = scope_above_requests()
        owner = scope and scope.owner
        self._agent = owner if isinstance(owner, LibraryCall) and owner.kind == "agent" else None
        self._run_above = owner if isinstance(owner, AgentRun) else None
        self.above: list[Any] = list(senders())
        """The calls of clients and models inside which it is sent, from the innermost outwards."""
        if (outer := Request.current()) is not None:
            self.above += [outer, *outer.above]

    def request(self, model: Any, provider: Any, messages: Any, **more: Any) -> dict[str, Any]:
        """What `fields` returns for a request. Each message is a dict with a role and content."""
        note_request()
        event = current_emission.get()
        if event is not None and event.running and event.name in ("before_llm", "after_llm"):
            self.has_hooks = False  # A hook that consults a model would be asked about that too.
        elif self._agent is not None:
            # A run with no hooks of ours announces its requests itself, but can't stop them.
            self.source, self._only_guards = self._agent.source, not self._agent.has_hooks
        said = {"messages": messages} if type(messages) is Unread else conversation(messages)
        return {"model": model, "provider": provider, **said, **more}

    def set(self, **results: Any) -> None:
        """Also make a response the run's own, until a later one or the integration replaces it."""
        super().set(**results)
        if self._run_above is not None and results.get("response"):
            self._run_above.set(response=results["response"])

    def asks_about(self, tool_name: str) -> bool:
        """Whether a seam of ours will ask the guards, if the answer calls for this tool."""
        if self._run_above is not None:
            return self._run_above.asks_about(tool_name)
        return self._agent is not None

    def denied(self, denial: HookDenied) -> Any:
        if self._run_above is not None and self._run_above.swallows_denials:
            self._run_above.denied_request = denial
            self._run_above.ends_as(denial.decision.decision, denial)
        raise raised_as(of_a_request(denial))

    def _wanted_calls(self) -> list[WantedCall]:
        return [_wanted(each) for each in self.results.get("tool_calls") or ()]

    def _change_call(self, call: WantedCall, arguments: dict[str, Any]) -> None:
        message = "otelhooks: a hook changed tool_input of %s, where it is not supported: ignored"
        warn_once(("fixed", call.name), message, call.name)

    def _is_covered(self, tool_name: str) -> bool:
        return any(each.asks_about(tool_name) for each in (self, *self.above))

    def holds_stream(self) -> bool:
        """Whether a guard wants the whole answer before the caller reads any of it."""
        model = self._lifecycle.fields.get("model")
        guards = default.table.guards("after_llm", model) if self.has_hooks else ()
        return any(each.hold_stream and not each.is_passive for each in guards)

    async def _end(self, error: BaseException | None, awaited: bool, is_late: bool = False) -> None:
        inside = self._lifecycle.scope.call  # None once it has ended.
        await super()._end(error, awaited, is_late)
        is_answered = error is None and self._ending.has_result and not is_late
        if not (is_answered and self.has_hooks and inside is not None and not inside.responses):
            return
        if default.table.guards("before_tool") or default.table.guards("after_tool"):
            for call in contained(self._wanted_calls)() or ():
                ask = wanted_calls.ask_or_expect(call, self._is_covered, self.source, awaited)
                if (arguments := await ask) is not None:
                    self._change_call(call, arguments)

    @classmethod
    def _for(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        """In a run that `swallows_denials`, raise its denial again at each later request."""
        scope = scope_above_requests()
        if scope is not None and isinstance(scope.owner, AgentRun) and scope.owner.denied_request:
            raise raised_as(scope.owner.denied_request)
        return super()._for(function, instance, args, kwargs)


def _wanted(call: Any) -> WantedCall:
    """A call in any of the shapes that frameworks give it."""
    named = field(call, "function") or call
    arguments = field(named, ["arguments", "args", "input"])
    with suppress(ValueError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    return WantedCall(str(field(named, "name")), arguments, field(call, ["call_id", "id"]))
