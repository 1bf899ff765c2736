"""An agent's run, and what the calls inside it share."""

from typing import Any, ClassVar

from otelhooks.core.results import HookDenied
from otelhooks.core.values import copied
from otelhooks.kit.calls import LibraryCall
from otelhooks.patching.introspect import field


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
        said = {"prompt": prompt} if is_text else conversation(prompt or [])
        return {"agent_name": name, **said, **more}

    def before(self) -> None:
        if self.prompt_argument and "prompt" in self.rewritable:
            self.replace(self.prompt_argument, self.data.prompt)

    def has_span(self) -> bool:
        return not self.is_traced

    def asks_about(self, tool_name: str) -> bool:
        """Whether a seam will ask the guards, if a model in this run calls for this tool."""
        return True

    def hand_over_to(self, agent_name: str) -> None:
        """From now on, the run's calls are another agent's."""
        self._lifecycle.rename(agent_name=agent_name)


class CallInRun(LibraryCall):
    def has_span(self) -> bool:
        run = AgentRun.current()
        return run is None or run.has_span()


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
