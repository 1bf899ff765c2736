"""What subscribers to an agent's events receive.

Each event has one class, whichever style emits or hears it, so that a guard written for one style
recognises every call. Aliases give a field its other styles' names.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from traceback import format_exception
from typing import Any, ClassVar, Self

from otelhooks.core.payloads import Alias, HookInput, alias, content, field_names, update
from otelhooks.core.usage import token_counts


class BaseEvent(ABC):
    """An event object for `MatcherFactory.trigger_event`."""

    __slots__ = ()

    @abstractmethod
    def get_event_type(self) -> str: ...


class ConstructableEvent(BaseEvent):
    """An event that can build itself from the state of a run."""

    __slots__ = ()

    @classmethod
    @abstractmethod
    def constructor(cls, *args: Any, **kwargs: Any) -> Self: ...


@dataclass
class AgentRunState:
    """What the step events are built from."""

    run_id: str = ""
    step: int = 0
    phase: str | None = None
    iteration: int = 0
    tool_name: str = ""
    call_id: str = ""
    arguments: dict[str, Any] = content({})
    result: Any = content(None)


@dataclass(kw_only=True)
class RunInput(HookInput):
    """The payload of any `agent.*` event. The ids come from the operation that it is fired in."""

    run_id: str = ""
    call_id: str = ""


class _Typed(BaseEvent):
    """Lets a payload be handed to `trigger_event` too."""

    event_type: ClassVar[str]

    def get_event_type(self) -> str:
        return self.event_type


@dataclass(kw_only=True)
class BeforeAgentInput(RunInput):
    """The payload of `before_agent`."""

    prompt: Any = content("")
    messages: list[Any] = content([])
    system_prompt: str | None = content(None)
    parent_run_id: str | None = None
    tools_available: list[str] = field(default_factory=list)

    conversation_history: Alias[list[Any]] = alias("messages")


@dataclass(kw_only=True)
class AfterAgentInput(BeforeAgentInput):
    """The payload of `after_agent`."""

    response: Any = content(None)
    usage: Any = content(None)
    tools_used: list[str] = field(default_factory=list)
    total_tokens: int = 0
    duration_ms: float | None = None

    result: Alias[Any] = alias("response")
    execution_time_ms: Alias[float | None] = alias("duration_ms")


@dataclass(kw_only=True)
class _Request(RunInput, _Typed):
    prompt: str = content("")
    messages: list[Any] = content([])
    system_prompt: str | None = content(None)
    model: str = ""
    provider: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None


@dataclass(kw_only=True)
class BeforeLLMInput(_Request):
    """The payload of `before_llm`."""

    event_type = "before_llm"


@dataclass(kw_only=True)
class AfterLLMInput(_Request):
    """The payload of `after_llm`. Token counts that are not given are read from `usage`."""

    event_type = "after_llm"

    response: Any = content(None)
    usage: Any = content(None)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    finish_reason: str | None = None
    tool_calls: list[Any] = content([])
    duration_ms: float | None = None

    model_response: Alias[Any] = alias("response")
    result: Alias[Any] = alias("response")
    latency_ms: Alias[float | None] = alias("duration_ms")

    @property
    def tokens_used(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def __post_init__(self) -> None:
        for name, count in token_counts(self.usage).items():
            if getattr(self, name) is None:
                setattr(self, name, count)


@dataclass(kw_only=True)
class _InStep(RunInput, _Typed, ConstructableEvent):
    """A payload that a matcher-style loop builds from its `AgentRunState`."""

    step: int | None = None
    phase: str | None = None
    iteration: int | None = None

    step_index: Alias[int | None] = alias("step")

    @classmethod
    def constructor(cls, state: AgentRunState) -> Self:
        event_class: type = cls
        values = {k: v for k, v in vars(state).items() if k in field_names(event_class)}
        if "arguments" in values:
            values["arguments"] = dict(values["arguments"])  # Handlers change the event alone.
        return cls(**values)


@dataclass(kw_only=True)
class StepIntroEvent(_InStep):
    """The payload of `agent.step_intro`."""

    event_type = "agent.step_intro"

    step_name: str = ""
    override_phase: str | None = None


@dataclass(kw_only=True)
class StepIterationEvent(_InStep):
    """The payload of `agent.step_iteration`."""

    event_type = "agent.step_iteration"

    end_step: bool = False


@dataclass(kw_only=True)
class StepLeaveEvent(_InStep):
    """The payload of `agent.step_leave`."""

    event_type = "agent.step_leave"

    step_name: str = ""
    override_verb: str | None = content(None)
    override_object: str | None = content(None)
    duration_ms: float | None = None


@dataclass(kw_only=True)
class _ToolCall(_InStep):
    tool_name: str = ""
    tool_input: dict[str, Any] = content({})

    arguments: Alias[dict[str, Any]] = alias("tool_input")
    tool_args: Alias[dict[str, Any]] = alias("tool_input")
    tool_id: Alias[str] = alias("call_id")


@dataclass(kw_only=True)
class BeforeToolInput(_ToolCall):
    """The payload of `before_tool`. Setting `cancel` denies the call."""

    event_type = "agent.tool_call"

    tool_description: str | None = content(None)
    cancel: bool = False

    def _modify(self, changes: Mapping[str, Any]) -> None:
        """A key of `modified_input` is one argument, unless it stands for all of them."""
        for key, value in changes.items():
            if key in ("tool_input", "arguments", "tool_args") and key not in self.tool_input:
                update(self, {key: value})
            else:
                self.tool_input = {**self.tool_input, key: value}


@dataclass(kw_only=True)
class AfterToolInput(_ToolCall):
    """The payload of `after_tool`."""

    event_type = "agent.tool_return"

    tool_output: Any = content(None)
    tool_error: str | None = content(None)
    skip_append: bool = False
    duration_ms: float | None = None

    result: Alias[Any] = alias("tool_output")
    execution_time_ms: Alias[float | None] = alias("duration_ms")


@dataclass(kw_only=True)
class OnErrorInput(RunInput):
    """An operation did not finish. `status` is failed, denied or cancelled."""

    error: BaseException | None = content(None)
    error_type: str = ""
    status: str = "failed"
    operation: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = content({})
    duration_ms: float | None = None
    context: dict[str, Any] = content({})

    tool_args: Alias[dict[str, Any]] = alias("tool_input")

    @property
    def error_message(self) -> str:
        return str(self.extra.get("error_message", self.error or ""))

    @property
    def stack_trace(self) -> str | None:
        raised = isinstance(self.error, BaseException)
        return "".join(format_exception(self.error)) if raised else self.extra.get("stack_trace")


CLASSES: dict[str, type[HookInput]] = {
    "before_agent": BeforeAgentInput,
    "after_agent": AfterAgentInput,
    "before_llm": BeforeLLMInput,
    "after_llm": AfterLLMInput,
    "before_tool": BeforeToolInput,
    "after_tool": AfterToolInput,
    "on_error": OnErrorInput,
    "agent.tool_error": OnErrorInput,
    "agent.step_intro": StepIntroEvent,
    "agent.step_iteration": StepIterationEvent,
    "agent.step_leave": StepLeaveEvent,
}

PreCompletionEvent = BeforeLLMInput
CompletionEvent = AfterLLMInput
StepToolCallEvent = BeforeToolInput
StepToolReturnEvent = AfterToolInput
