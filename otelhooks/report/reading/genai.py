"""Runs, model calls and tool calls, from our spans and events, and other libraries' spans."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from otelhooks.report.reading import items, otlp
from otelhooks.report.reading.items import MODEL, RUN, TOOL, Item, Labels, Usage
from otelhooks.report.reading.otlp import Attributes
from otelhooks.telemetry import names

PROMPT_SIZES = (0, 32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
"""Prompt sizes at which models' prices rise. Requests between two have the same price."""

_ROLES = {
    **dict.fromkeys(("invoke_agent", "AGENT", "agent"), RUN),
    **dict.fromkeys(("execute_tool", "TOOL", "tool"), TOOL),
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), MODEL),
    **dict.fromkeys(("LLM", "EMBEDDING", "llm"), MODEL),
}
# ADK and OpenInference (for LlamaIndex and the OpenAI Agents SDK) wrongly mark these as calls.
_NOT_A_CALL = re.compile(r"^execute_tool \(merged|\._prepare_chat_with_tools$|^handoff to ")
ENDINGS = {"after_agent": RUN, "after_llm": MODEL, "after_tool": TOOL, "on_error": None}
_OUTCOMES = {"failed": "error", "denied": "deny", "cancelled": "cancelled"}

# Attribute names, in the order tried: the GenAI conventions, our events, older ones, OpenInference.
_AGENT = (names.AGENT_NAME, f"{names.DATA}agent_name", "agent.name", "agent_name")
_NAMES = {
    RUN: _AGENT,
    TOOL: (names.TOOL_NAME, f"{names.DATA}tool_name", "tool.name"),
    MODEL: (
        *(names.REQUEST_MODEL, f"{names.DATA}model", names.RESPONSE_MODEL),
        *("llm.model_name", "embedding.model_name"),
    ),
}
_PROVIDER = (names.PROVIDER, f"{names.DATA}provider", "gen_ai.system", "llm.provider", "llm.system")
_CALL = (names.TOOL_CALL_ID, f"{names.DATA}call_id")
_USAGE = (
    (
        *(names.INPUT_TOKENS, f"{names.DATA}input_tokens"),
        *("gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ),
    (
        *(names.OUTPUT_TOKENS, f"{names.DATA}output_tokens"),
        *("gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    ),
    (
        *(names.CACHE_READ_TOKENS, f"{names.DATA}cache_read_tokens"),
        *("gen_ai.usage.cache_read_input_tokens", "llm.token_count.prompt_details.cache_read"),
    ),
    (
        *(names.CACHE_WRITE_TOKENS, f"{names.DATA}cache_write_tokens"),
        *("gen_ai.usage.cache_write_input_tokens", "llm.token_count.prompt_details.cache_write"),
    ),
)
_DURATION, _RUN_ID, _PARENT_RUN_ID, _OPERATION, _STATUS, _ERROR_TYPE = (
    names.DATA + field
    for field in ("duration_ms", "run_id", "parent_run_id", "operation", "status", "error_type")
)


def describe_span(item: Item, span: otlp.SpanRecord, attributes: Attributes) -> None:
    """If the span is of a run, a model call or a tool call, label its item as that.

    Our spans of tools, and of agents' requests, count as they are. The rest get the kind `OTHER`,
    and `index.runs` decides from the whole trace whether they count.
    """
    operation = attributes.get(names.OPERATION) or attributes.get("openinference.span.kind")
    if operation is None and _first(attributes, _NAMES[MODEL]) and _first(attributes, _USAGE[0]):
        operation = "chat"
    if (role := _ROLES.get(operation or "")) is None:
        return
    is_ours = names.SOURCE in attributes
    is_log = item.length == 0  # Logfire records a stream's end as a span of no length.
    if not is_ours and (is_log or _NOT_A_CALL.search(span.name)):
        return
    counts_as_it_is = role == TOOL or (role == MODEL and names.AGENT_NAME in attributes)
    kind = role if is_ours and counts_as_it_is else items.OTHER
    outcome = attributes.get(names.OUTCOME) or item.labels.outcome or "allow"
    error = attributes.get(names.ERROR_TYPE, "")
    # OpenInference names an agent's span after its method, as in `researcher.run`.
    default_name = "" if is_ours else span.name.partition(".")[0] if role == RUN else span.name
    _describe(item, attributes, kind, items.SPAN, role, outcome, error, default_name)


def ending(event: Item, attributes: Attributes) -> Iterator[Item]:
    """A call as its last event describes it, for when another instrumentor made the span."""
    role, outcome, error = ENDINGS[event.labels.event], attributes.get(names.DECISION, "allow"), ""
    if role is None:
        role = _ROLES.get(attributes.get(_OPERATION, ""))
        outcome = _OUTCOMES.get(attributes.get(_STATUS, ""), "error")
        error = attributes.get(_ERROR_TYPE, "") if outcome == "error" else ""
    time = items.nanoseconds(attributes.get(_DURATION))
    if role is not None and time != items.UNTIMED and _RUN_ID in attributes:
        at, identity = max(event.at - time, 0), _first(attributes, (*_CALL, _RUN_ID))
        item = Item(event.labels, at, identity, time, time, event.trace, event.parent)
        _describe(item, attributes, items.OTHER, items.ENDING, role, outcome, error, "")
        yield item


def _describe(
    item: Item,
    attributes: Attributes,
    kind: str,
    origin: str,
    role: str,
    outcome: str,
    error: str,
    default_name: str,
) -> None:
    item.run = attributes.get(_RUN_ID, "")
    item.call = attributes.get(_PARENT_RUN_ID, "") if role == RUN else _first(attributes, _CALL)
    if (time := items.nanoseconds(attributes.get(_DURATION))) != items.UNTIMED:
        item.time = time
    provider, size = "", 0
    if role == MODEL:
        counts = [_first(attributes, spellings) for spellings in _USAGE]
        usage = Usage(*[int(n) if n.isdecimal() and len(n) < 15 else 0 for n in counts])
        item.tokens, item.data = usage.input + usage.output, items.as_json(usage)
        provider = _first(attributes, _PROVIDER)
        size = PROMPT_SIZES[max(bisect_left(PROMPT_SIZES, usage.input) - 1, 0)]
    item.labels = Labels(
        kind,
        origin,
        name=_first(attributes, _NAMES[role]) or default_name,
        place=provider,
        outcome=outcome,
        error=error,
        agent=_first(attributes, _AGENT),
        role=role,
        is_foreign=names.SOURCE not in attributes,
        prompt_size=size,
    )


def _first(attributes: Attributes, spellings: tuple[str, ...]) -> str:
    for spelling in spellings:
        if spelling in attributes:
            return attributes[spelling]
    return ""
