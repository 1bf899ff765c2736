"""An agent's run."""

from collections.abc import Mapping
from typing import Any, ClassVar

from otelhooks.core.results import HookDenied
from otelhooks.core.values import copied, differs
from otelhooks.kit.calls.library_call import LibraryCall
from otelhooks.patching.introspect import field


class AgentRun(LibraryCall):
    """A run of an agent. If it has no span of ours, nor have its tool calls and model requests."""

    kind = "agent"
    swallows_denials: ClassVar[bool] = False
    """The library retries a denied request, and returns as if it had failed."""

    is_traced = False
    """Set it in `fields` if the library or an instrumentor makes the spans of this run."""

    denied_request: HookDenied | None = None

    readable = (*LibraryCall.readable, "prompt", "session_id", "answer")
    _prompt: Any = None

    def fields(self) -> Mapping[str, Any] | None:
        self.is_traced = bool(self.declared("traced"))
        session = {"session_id": self.declared("session_id")} if "session_id" in self.reads else {}
        return self.run(self.declared("name"), self.declared("prompt"), **session)

    def run(self, name: str | None, prompt: Any, **more: Any) -> dict[str, Any]:
        """What `fields` returns for a run. `prompt` is text or a list of messages."""
        if not isinstance(prompt, str):
            return {"agent_name": name, **conversation(prompt or []), **more}
        if self._can_write("prompt"):
            self.rewritable, self._prompt = ("prompt",), prompt
        return {"agent_name": name, "prompt": prompt, **more}

    def before(self) -> None:
        if self._prompt is not None and self.data.prompt != self._prompt:
            self._write("prompt", self.data.prompt)

    def returned(self, result: Any) -> None:
        if "answer" in self.reads:
            self.set(response=self.declared("answer", result=result))

    def after(self, result: Any) -> Any:
        if self._can_write("answer") and differs(self.data.response, self.results.get("response")):
            return self._write("answer", self.data.response, result=result)
        return super().after(result)

    def has_span(self) -> bool:
        return not self.is_traced

    def asks_about(self, tool_name: str) -> bool:
        """Whether a seam will ask the guards, if a model in this run calls for this tool."""
        return True

    def hand_over_to(self, agent_name: str) -> None:
        """From now on, the run's calls are another agent's."""
        self._lifecycle.rename(agent_name=agent_name)


def text_of(content: Any) -> str:
    """The text in a message's content, which is a string or a list of parts."""
    if isinstance(content, list | tuple):
        return "".join(p if isinstance(p, str) else field(p, ["text"]) or "" for p in content)
    return content if isinstance(content, str) else ""


def conversation(messages: Any) -> dict[str, Any]:
    """The messages, and as the prompt the last text from the user.

    Some providers send a tool's result as a user's message. It has no text, and so is skipped.
    """
    said = (text_of(field(m, ["content"])) for m in messages[::-1] if field(m, ["role"]) == "user")
    return {"messages": copied(list(messages)), "prompt": next(filter(None, said), "")}
