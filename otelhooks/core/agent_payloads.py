"""What subscribers to an agent's events receive.

Each event has one class, whichever style emits or hears it, so that a guard written for one style
recognises every call. Aliases give a field its other styles' names.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from traceback import format_exception
from typing import Any, ClassVar, Self

from otelhooks.core.payloads import (
    Alias,
    HookInput,
    alias,
    content,
    field_names,
    large_content,
    set_aside_unread,
    update,
)
from otelhooks.core.usage import token_counts


class BaseEvent(ABC):
    """The base class of the events that `MatcherFactory.trigger_event` takes."""

    __slots__ = ()

    @abstractmethod
    def get_event_type(self) -> str:
        """Return the event's name. A subclass must define this."""


class ConstructableEvent(BaseEvent):
    """An event that can build itself from the state of a run."""

    __slots__ = ()

    @classmethod
    @abstractmethod
    def constructor(cls, *args: Any, **kwargs: Any) -> Self:
        """Build the event from the state of a run. A subclass must define this."""


@dataclass
class AgentRunState:
    """Where your agent's loop has got to. A step event's `constructor` copies fields from it."""

    run_id: str = ""
    """The id of the agent's run."""
    step: int = 0
    """The number of the current step."""
    phase: str | None = None
    """Your loop's name for what the step is doing."""
    iteration: int = 0
    """The number of the turn within the step."""
    tool_name: str = ""
    """The tool that is being called."""
    call_id: str = ""
    """The id of that call."""
    arguments: dict[str, Any] = content({})
    """Its arguments, by name."""
    result: Any = content(None)
    """What it returned."""


@dataclass(kw_only=True)
class RunInput(HookInput):
    """The payload of `interaction`, `task_complete` and `agent.*` events with no other class."""

    run_id: str = ""
    """The id of the agent's run. It comes from the operation in which the event is fired."""
    call_id: str = ""
    """The id of the tool call or model call. It comes from the operation too."""


class _Triggerable(BaseEvent):
    """Lets a payload be handed to `trigger_event` too."""

    event_type: ClassVar[str]

    def get_event_type(self) -> str:
        """Return the event's name, for `MatcherFactory.trigger_event`."""
        return self.event_type


@dataclass(kw_only=True)
class BeforeAgentInput(RunInput):
    """The payload of `before_agent`."""

    prompt: Any = content("")
    """What the agent is asked."""
    messages: list[Any] = content([])
    """The conversation so far."""
    system_prompt: str | None = content(None)
    """The agent's instructions."""
    parent_run_id: str | None = None
    """The run inside which this one was started, if any."""
    tools_available: list[str] = field(default_factory=list)
    """The names of the agent's tools, if the emitter gives them."""

    conversation_history: Alias[list[Any]] = alias("messages")


@dataclass(kw_only=True)
class AfterAgentInput(BeforeAgentInput):
    """The payload of `after_agent`."""

    response: Any = content(None)
    """The agent's answer."""
    usage: Any = content(None)
    """The emitter's own object or dict of token counts."""
    tools_used: list[str] = field(default_factory=list)
    """The names of the tools that were called, if the emitter gives them."""
    total_tokens: int = 0
    """The tokens of the whole run, if the emitter gives them."""
    duration_ms: float | None = None
    """How long the run took."""

    result: Alias[Any] = alias("response")
    execution_time_ms: Alias[float | None] = alias("duration_ms")


@dataclass(kw_only=True)
class _ModelCallInput(RunInput, _Triggerable):
    prompt: str = large_content("")
    """What the model is asked. From an integration, the text of the user's last message."""
    messages: list[Any] = large_content([])
    """The messages that are sent, in the provider's own format."""
    system_prompt: str | None = large_content(None)
    """The model's instructions."""
    operation: str = "chat"
    """`chat`, `embeddings`, or `other` for a prompt that is only sent to be counted or stored."""
    model: str = ""
    """The name of the model that is asked for."""
    provider: str | None = None
    """Who serves it, such as `openai`."""
    temperature: float | None = None
    """The request's temperature, if the emitter gives it."""
    max_tokens: int | None = None
    """The request's limit on output, if the emitter gives it."""

    def __post_init__(self) -> None:
        set_aside_unread(self)


@dataclass(kw_only=True)
class BeforeLLMInput(_ModelCallInput):
    """The payload of `before_llm`."""

    event_type = "before_llm"


@dataclass(kw_only=True)
class AfterLLMInput(_ModelCallInput):
    """The payload of `after_llm`. Token counts that are not given are read from `usage`."""

    event_type = "after_llm"

    response: Any = content(None)
    """The model's answer."""
    reasoning: str | None = content(None)
    """The thinking that the model showed beside its answer, if any."""
    usage: Any = content(None)
    """The provider's own object or dict of token counts."""
    input_tokens: int | None = None
    """The tokens sent, including cached ones."""
    output_tokens: int | None = None
    """The tokens generated, including those of reasoning."""
    cache_read_tokens: int | None = None
    """The input tokens that were read from the provider's cache."""
    cache_write_tokens: int | None = None
    """The input tokens that were written to it."""
    reasoning_tokens: int | None = None
    """The output tokens that went on reasoning."""
    finish_reason: str | None = None
    """Why the model stopped."""
    tool_calls: list[Any] = content([])
    """The calls in the answer. From an integration, dicts of `id`, `name` and `arguments`."""
    duration_ms: float | None = None
    """How long the call took."""

    model_response: Alias[Any] = alias("response")
    result: Alias[Any] = alias("response")
    latency_ms: Alias[float | None] = alias("duration_ms")

    @property
    def tokens_used(self) -> int:
        """The sum of `input_tokens` and `output_tokens`."""
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, count in token_counts(self.usage).items():
            if getattr(self, name) is None:
                setattr(self, name, count)


@dataclass(kw_only=True)
class _InStep(RunInput, _Triggerable, ConstructableEvent):
    """A payload that a matcher-style loop builds from its `AgentRunState`."""

    step: int | None = None
    """The number of the step, in a loop that has steps."""
    phase: str | None = None
    """The loop's name for what the step is doing."""
    iteration: int | None = None
    """The number of the turn within the step."""

    step_index: Alias[int | None] = alias("step")

    @classmethod
    def constructor(cls, state: AgentRunState) -> Self:
        """Build the event from the fields that it shares with `state`."""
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
    """The `name` of the step's operation."""
    override_phase: str | None = None
    """A handler sets it to give your loop another phase for the step."""


@dataclass(kw_only=True)
class StepIterationEvent(_InStep):
    """The payload of `agent.step_iteration`."""

    event_type = "agent.step_iteration"

    end_step: bool = False
    """A handler sets it to tell your loop to end the step."""


@dataclass(kw_only=True)
class StepLeaveEvent(_InStep):
    """The payload of `agent.step_leave`."""

    event_type = "agent.step_leave"

    step_name: str = ""
    """The `name` of the step's operation."""
    override_verb: str | None = content(None)
    """A handler sets it to change the verb in your loop's summary of the step."""
    override_object: str | None = content(None)
    """A handler sets it to change the object in that summary."""
    duration_ms: float | None = None
    """How long the step took."""


@dataclass(kw_only=True)
class _ToolCallInput(_InStep):
    tool_name: str = ""
    """The tool's name. A `matcher` is matched against it."""
    tool_input: dict[str, Any] = content({})
    """The tool's arguments, by name."""

    arguments: Alias[dict[str, Any]] = alias("tool_input")
    tool_args: Alias[dict[str, Any]] = alias("tool_input")
    tool_id: Alias[str] = alias("call_id")


@dataclass(kw_only=True)
class BeforeToolInput(_ToolCallInput):
    """The payload of `before_tool`. The tool runs with `tool_input` as the hooks leave it."""

    event_type = "agent.tool_call"

    tool_description: str | None = content(None)
    """What the model was told about the tool, if the emitter gives it."""
    cancel: bool = False
    """Setting it denies the call."""

    def _modify(self, changes: Mapping[str, Any]) -> None:
        """A key of `modified_input` is one argument, unless it stands for all of them."""
        for key, value in changes.items():
            if key in ("tool_input", "arguments", "tool_args") and key not in self.tool_input:
                update(self, {key: value})
            else:
                self.tool_input = {**self.tool_input, key: value}


@dataclass(kw_only=True)
class AfterToolInput(_ToolCallInput):
    """The payload of `after_tool`."""

    event_type = "agent.tool_return"

    tool_output: Any = content(None)
    """What the tool returned. A hook may replace it."""
    tool_error: str | None = content(None)
    """The error's message, if a framework turned the tool's failure into a result."""
    skip_append: bool = False
    """A handler sets it to tell your loop to keep the result from the model."""
    duration_ms: float | None = None
    """How long the call took."""

    result: Alias[Any] = alias("tool_output")
    execution_time_ms: Alias[float | None] = alias("duration_ms")


@dataclass(kw_only=True)
class OnErrorInput(RunInput):
    """The payload of `on_error` and `agent.tool_error`: an operation did not finish."""

    error: BaseException | None = content(None)
    """The exception. For a denial, it is a `HookDenied`."""
    error_type: str = ""
    """The name of the error's class."""
    status: str = "failed"
    """`failed`, `denied` or `cancelled`."""
    operation: str = ""
    """The kind of operation, such as `tool`."""
    tool_name: str = ""
    """The tool's name, if the operation was a tool call."""
    tool_input: dict[str, Any] = content({})
    """That call's arguments."""
    duration_ms: float | None = None
    """How long the operation had run."""
    context: dict[str, Any] = content({})
    """Details from the emitter, such as selectools. Our operations leave it empty."""

    tool_args: Alias[dict[str, Any]] = alias("tool_input")

    @property
    def error_message(self) -> str:
        """The error as text."""
        return str(self.extra.get("error_message", self.error or ""))

    @property
    def stack_trace(self) -> str | None:
        """The error's traceback as text."""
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
