import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otelhooks import operation
from tests.support.memory import Memory


def chat(fields=None, **results):
    """The attributes of one request's span, without `gen_ai.`, and its messages parsed."""
    telemetry = Memory().instrument(capture="content")
    with operation("llm", model="m", **(fields or {})) as request:
        request.set(**results)
    found = {k.removeprefix("gen_ai."): v for k, v in telemetry.span("chat").attributes.items()}
    return {k: json.loads(v) if k.endswith(".messages") else v for k, v in found.items()}


# Each is 100 tokens in, 60 of them cached, and 30 out.
USAGES = {
    "chat completions": {
        "prompt_tokens": 100,
        "completion_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 20},
    },
    "responses": {
        "input_tokens": 100,
        "output_tokens": 30,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 20},
    },
    "gemini": {
        "prompt_token_count": 100,
        "cached_content_token_count": 60,
        "candidates_token_count": 10,
        "thoughts_token_count": 20,
    },
    "anthropic": {
        "input_tokens": 35,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 5,
        "output_tokens": 30,
    },
    "anthropic by litellm": {
        "prompt_tokens": 100,
        "cache_read_input_tokens": 60,
        "completion_tokens": 30,
    },
    "bedrock": {
        "inputTokens": 40,
        "cacheReadInputTokens": 60,
        "outputTokens": 30,
        "totalTokens": 130,
    },
}


@pytest.mark.parametrize("spelling", USAGES)
def test_token_counts_are_read_in_each_providers_spelling(spelling):
    found = chat(usage=USAGES[spelling])
    kinds = ("input", "cache_read.input", "output", "reasoning.output")
    reasoning = None if spelling.startswith(("anthropic", "bedrock")) else 20
    assert [found.get(f"usage.{kind}_tokens") for kind in kinds] == [100, 60, 30, reasoning]


@pytest.mark.parametrize(
    ("given", "name"), [("gemini", "gcp.gemini"), ("Bedrock", "aws.bedrock"), ("mine", "mine")]
)
def test_a_known_provider_gets_its_conventional_name(given, name):
    assert chat({"provider": given})["provider.name"] == name


ARGUMENTS = {"user": "ann", "password": "hunter2"}
FUNCTION = {"name": "log_in", "arguments": json.dumps(ARGUMENTS)}
TOOL_TURNS = {
    "chat completions": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": FUNCTION}]},
        {"role": "tool", "tool_call_id": "c", "content": "done"},
    ],
    "responses": [
        {"type": "function_call", "call_id": "c", **FUNCTION},
        {"type": "function_call_output", "call_id": "c", "output": "done"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "log_in", "input": ARGUMENTS}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": "done"}],
        },
    ],
}


@pytest.mark.parametrize("messages", TOOL_TURNS.values(), ids=TOOL_TURNS)
def test_a_tools_call_and_result_are_parts_with_secrets_masked(messages):
    found, arguments = chat({"messages": messages}), {"user": "ann", "password": "[masked]"}
    call = {"type": "tool_call", "id": "c", "name": "log_in", "arguments": arguments}
    result = {"type": "tool_call_response", "id": "c", "response": "done"}
    assert found["input.messages"] == [
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [result]},
    ]
    assert "hunter2" not in str(found)


def test_a_secret_in_arguments_that_were_cut_off_is_masked():
    cut_off = {"id": "c", "function": {"name": "log_in", "arguments": '{"password": "hunter2'}}
    assert "hunter2" not in str(chat(tool_calls=[cut_off]))


def test_an_image_is_only_named():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    said = [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, image]}]
    (message,) = chat({"messages": said})["input.messages"]
    assert message["parts"] == [{"type": "text", "content": "What is it?"}, {"type": "image"}]


@pytest.mark.parametrize(("said", "known"), [("end_turn", "stop"), ("max_tokens", "length")])
def test_a_finish_reason_is_in_both_places(said, known):
    found = chat(response="Hello", finish_reason=said)
    assert found["response.finish_reasons"] == [said]
    assert found["output.messages"][0]["finish_reason"] == known


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from('a"\\\n\0é😀'), st.integers(1, 20_000)), max_size=40))
def test_a_long_conversation_stays_valid_and_keeps_its_newest_message(texts):
    said = [{"role": "assistant", "content": letter * count} for letter, count in texts]
    kept = chat({"messages": [*said, {"role": "user", "content": "Well?"}]})["input.messages"]
    assert kept[-1] == {"role": "user", "parts": [{"type": "text", "content": "Well?"}]}
    assert all(m["role"] == "assistant" and m["parts"][0]["type"] == "text" for m in kept[:-1])
