"""What every agent framework has: runs, tool calls and model requests."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from otelhooks.core.context import current_emission
from otelhooks.core.registry import default
from otelhooks.core.results import HookDenied
from otelhooks.core.snapshots import copied, differs
from otelhooks.patching import idle_guards
from otelhooks.patching.introspect import field
from otelhooks.patching.library_call import Failed, LibraryCall

_COVERED_CLIENT = re.compile("openai|anthropic|lite_?llm")


class AgentRun(LibraryCall):
    """A run of an agent. If it has no span of ours, nor have its tool calls and model requests."""

    kind = "agent"
    prompt_argument: ClassVar[str | None] = None
    """The argument that has the prompt. Hooks can rewrite it when it is text."""
    swallows_denials: ClassVar[bool] = False
    """The library retries a denied request, and returns as if it had failed."""

    is_traced = False
    """Set it in `fields` if the library or an instrumentor makes the spans of this run."""

    denied_request: HookDenied | None = None

    def run(self, name: str | None, prompt: Any, **more: Any) -> dict[str, Any]:
        """What `fields` returns for a run. `prompt` is text or a list of messages."""
        is_text = isinstance(prompt, str)
        self.rewritable = ("prompt",) if is_text and self.prompt_argument else self.rewritable
        said = {"prompt": prompt} if is_text else _conversation(prompt or [])
        return {"agent_name": name, **said, **more}

    def before(self) -> None:
        if self.prompt_argument and "prompt" in self.rewritable:
            self.replace(self.prompt_argument, self.data.prompt)

    def has_span(self) -> bool:
        return not self.is_traced

    def hand_over_to(self, agent_name: str) -> None:
        """From now on, the run's calls are another agent's."""
        self._lifecycle.rename(agent_name=agent_name)


class _InRun(LibraryCall):
    def has_span(self) -> bool:
        run = AgentRun.current()
        return run is None or run.has_span()


class ToolCall(_InRun):
    """A tool's call. Hooks can rewrite both ends, and the model reads a denial as its result."""

    kind = "tool"
    rewritable: tuple[str, ...] = ("tool_input",)

    # For subclasses to override.

    def pass_on(self, arguments: dict[str, Any]) -> None:
        """The hooks have changed the arguments: have the tool run with these."""
        raise NotImplementedError

    def output_of(self, result: Any) -> Any:
        """What the after-hooks see of the result. Call `failed` if it reports a failure."""
        return result

    def with_output(self, result: Any, output: Any) -> Any:
        """`result`, with the output as the hooks have changed it."""
        return output

    def refusal(self, text: str) -> Any:
        """A result of the tool that gives the model `text`."""
        return text

    # For subclasses to use.

    @staticmethod
    def is_guarded() -> bool:
        """Whether any hook could deny or rewrite a tool's call or its result."""
        hooks = (*default._route("before_tool"), *default._route("after_tool"))
        return any(not hook.has_no_say for hook in hooks)

    @staticmethod
    def refusal_text(call: Any, reason: str | None) -> str:
        """What the model hears of a denial. `call` is the payload of either end's event."""
        has_run = call.event_name == "after_tool"
        what = "The result of {} was withheld" if has_run else "The call of {} was denied"
        return f"{what.format(call.tool_name)}: {reason or 'by policy'}"

    def tool(
        self, name: str, arguments: Mapping[str, Any], call_id: Any = None, schema: Any = None
    ) -> dict[str, Any]:
        """What `fields` returns for a tool call.

        The defaults in the tool's JSON `schema` are added, so that guards see all that will run.
        """
        properties = (schema or {}).get("properties") or {}
        self._defaults = {
            key: about["default"]
            for key, about in properties.items()
            if key not in arguments and isinstance(about, Mapping) and "default" in about
        }
        self._offered = {**arguments, **self._defaults}
        return {"tool_name": name, "tool_input": copied(self._offered), "call_id": call_id}

    def failed(self, error: object) -> None:
        self.set(tool_error=str(error))
        self.reported_failure = error if isinstance(error, BaseException) else Failed(error)

    def before(self) -> None:
        if differs(self.data.tool_input, self._offered):
            defaults, wanted = self._defaults, self.data.tool_input.items()
            self.pass_on({k: v for k, v in wanted if k not in defaults or differs(v, defaults[k])})

    def returned(self, result: Any) -> None:
        self._output = self.output_of(result)
        self.set(tool_output=copied(self._output))

    def after(self, result: Any) -> Any:
        if "tool_output" in self.results and differs(self.data.tool_output, self._output):
            return self.with_output(result, self.data.tool_output)
        return result

    def denied(self, denial: HookDenied) -> Any:
        return self.refusal(self.refusal_text(self.data, denial.reason))


class ModelRequest(_InRun):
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
        return {"model": model, "provider": provider, **_conversation(messages), **more}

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


def text_of(content: Any) -> str:
    """The text in a message's content, which is a string or a list of parts."""
    if isinstance(content, list | tuple):
        return "".join(p if isinstance(p, str) else field(p, ["text"]) or "" for p in content)
    return content if isinstance(content, str) else ""


def _conversation(messages: Any) -> dict[str, Any]:
    """The messages, and as the prompt the last text from the user.

    Some providers send a tool's result as a user's message. It has no text, and so is skipped.
    """
    said = (text_of(field(m, ["content"])) for m in messages[::-1] if field(m, ["role"]) == "user")
    return {"messages": copied(list(messages)), "prompt": next(filter(None, said), "")}
