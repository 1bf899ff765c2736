"""A request to a model, as a framework makes it."""

import re
from typing import Any

from otelhooks.core.context import current_emission
from otelhooks.core.results import HookDenied
from otelhooks.kit.calls import LibraryCall
from otelhooks.kit.runs import AgentRun, CallInRun, conversation
from otelhooks.patching import idle_guards
from otelhooks.patching.introspect import field

_COVERED_CLIENT = re.compile("openai|anthropic|lite_?llm")


class ModelRequest(CallInRun):
    """A request to a model. A denial is raised, as a failed request would be."""

    kind = "llm"

    @staticmethod
    def is_seen_at_its_client(model: object) -> bool:
        """Whether a framework's `model` uses a client that we cover, where hooks can rewrite."""
        return any(_COVERED_CLIENT.search(cls.__module__) for cls in type(model).__mro__)

    def request(self, model: Any, provider: Any, messages: Any, **more: Any) -> dict[str, Any]:
        """What `fields` returns for a request. Each message is a dict with a role and content."""
        self._agent_run, outer = AgentRun.current(), LibraryCall.current()
        event = current_emission.get()
        if event is not None and event.running and event.name in ("before_llm", "after_llm"):
            self.has_hooks = False  # A hook that consults a model would be asked about that too.
        elif outer is not None and outer.kind == "agent":
            self.source, self.has_hooks = outer.source, outer.has_hooks
        return {"model": model, "provider": provider, **conversation(messages), **more}

    def set(self, **results: Any) -> None:
        """Also make a response the run's own, until a later one or the integration replaces it."""
        super().set(**results)
        if self._agent_run is not None and results.get("response"):
            self._agent_run.set(response=results["response"])
        if self._agent_run is None and (calls := results.get("tool_calls")):
            idle_guards.note_wanted(str(field(each, ["function.name", "name"])) for each in calls)

    def denied(self, denial: HookDenied) -> Any:
        if self._agent_run is not None and self._agent_run.swallows_denials:
            self._agent_run.stopped_by = self._agent_run.denied_request = denial
        raise denial

    @classmethod
    def _for(cls, function: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        """In a run that `swallows_denials`, raise its denial again at each later request."""
        if (run := AgentRun.current()) is not None and run.denied_request is not None:
            raise run.denied_request
        return super()._for(function, instance, args, kwargs)
