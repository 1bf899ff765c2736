"""Token counts, from a usage object in any of the main providers' and frameworks' spellings."""

from collections.abc import Mapping

_SPELLINGS = {
    "input_tokens": (
        "prompt_tokens",
        "input_tokens",
        "prompt_token_count",
        "promptTokenCount",
        "inputTokens",
        "prompt_eval_count",
    ),
    "output_tokens": (
        "completion_tokens",
        "output_tokens",
        "candidates_token_count",
        "candidatesTokenCount",
        "responseTokenCount",
        "outputTokens",
        "eval_count",
    ),
    "cache_read_tokens": (
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "input_token_details.cache_read",
        "input_token_details.cached_tokens",
        "cache_read_input_tokens",
        "cache_read_tokens",
        "cached_content_token_count",
        "cachedContentTokenCount",
        "cacheReadInputTokens",
    ),
    "cache_write_tokens": (
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
        "input_token_details.cache_creation",
        "cache_creation_input_tokens",
        "cache_write_tokens",
        "cacheWriteInputTokens",
        "cacheCreationInputTokens",
    ),
    "reasoning_tokens": (
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
        "output_tokens_details.thinking_tokens",
        "output_token_details.reasoning",
        "details.reasoning_tokens",
        "thoughts_token_count",
        "thoughtsTokenCount",
    ),
}

COUNTS = tuple(_SPELLINGS)


def token_counts(usage: object) -> dict[str, int]:
    """As the GenAI conventions count: input includes cached tokens, and output reasoning ones."""
    if usage is None:
        return {}
    # A pydantic model is slow to say that it lacks an attribute.
    if hasattr(type(usage), "__pydantic_fields_set__"):
        usage = dict(usage)  # type: ignore[call-overload]
    found = {name: _first(usage, *spellings) for name, spellings in _SPELLINGS.items()}
    if _leaves_out_the_cache(usage, found["input_tokens"] + found["output_tokens"]):
        found["input_tokens"] += found["cache_read_tokens"] + found["cache_write_tokens"]
    # Gemini leaves these two out of its output and input counts.
    found["output_tokens"] += _first(usage, "thoughts_token_count", "thoughtsTokenCount")
    found["input_tokens"] += _first(usage, "tool_use_prompt_token_count", "toolUsePromptTokenCount")
    # xAI leaves reasoning out of its output count, but not out of its total.
    if found["reasoning_tokens"] and _first(usage, "completion_tokens"):
        rest = _first(usage, "total_tokens") - found["input_tokens"]
        found["output_tokens"] = max(found["output_tokens"], rest)
    # Anthropic leaves out the requests in which it compacted the conversation.
    iterations = _member(usage, "iterations")
    for iteration in iterations if isinstance(iterations, list) else ():
        if _member(iteration, "type") == "compaction":
            for name, count in token_counts(iteration).items():
                found[name] += count
    return {name: count for name, count in found.items() if count}


def _leaves_out_the_cache(usage: object, total: int) -> bool:
    """Whether the input count leaves out cached tokens, as Anthropic's and Bedrock's do.

    LiteLLM and Strands use the same names but include those tokens. Their other fields show that.
    """
    theirs = ("cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens")
    is_cached = _first(usage, *theirs, "cacheWriteInputTokens", "cacheCreationInputTokens")
    is_converted = _first(usage, "prompt_tokens") or _first(usage, "totalTokens") == total > 0
    return bool(is_cached) and not is_converted


def _first(usage: object, *paths: str) -> int:
    for path in paths:
        outer, _, inner = path.partition(".")
        count = _member(usage, outer)
        if count is None:
            continue
        if inner:
            count = _member(count, inner)
        if isinstance(count, int) and count:
            return count
    return 0


def _member(holder: object, name: str) -> object:
    return holder.get(name) if isinstance(holder, (dict, Mapping)) else getattr(holder, name, None)
