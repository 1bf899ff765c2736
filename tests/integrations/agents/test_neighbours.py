"""Beside other makers of spans, nothing is doubled, tokens add up, and our metrics stay."""

import pytest

from otelhooks.testing.contracts.agent_runs import weather

OPENINFERENCE = """
    from openinference.instrumentation.{} import {}Instrumentor as Instrumentor
    Instrumentor().instrument()
"""
SDK_TRACING = "import agents; agents.set_trace_processors([]); agents.set_tracing_disabled(False)\n"
LOGFIRE = "import logfire; logfire.configure(console=False, inspect_arguments=False)\n"

NEIGHBOURS = {
    "OpenInference on LangChain": ("langchain", OPENINFERENCE.format("langchain", "LangChain")),
    "OpenInference on the client": ("langchain", OPENINFERENCE.format("openai", "OpenAI")),
    "OpenInference on the Agents SDK": (
        "openai_agents",
        f"\n    {SDK_TRACING}" + OPENINFERENCE.format("openai_agents", "OpenAIAgents"),
    ),
    "Logfire on the client": ("openai_agents", f"{LOGFIRE}logfire.instrument_openai()"),
    "Logfire on Pydantic AI": ("pydantic_ai", f"{LOGFIRE}logfire.instrument_pydantic_ai()"),
    "Pydantic AI's own": ("pydantic_ai", "import pydantic_ai; pydantic_ai.Agent.instrument_all()"),
}


def tokens_in(span):
    names = ("gen_ai.usage.input_tokens", "llm.token_count.prompt")
    return next((span.attributes[name] for name in names if name in span.attributes), 0)


def is_a_tools(span):
    kinds = (span.attributes.get(k) for k in ("gen_ai.operation.name", "openinference.span.kind"))
    return not {"execute_tool", "TOOL"}.isdisjoint(kinds)


@pytest.mark.parametrize(("framework", "setup"), NEIGHBOURS.values(), ids=NEIGHBOURS)
def test_beside_another_instrumentor_each_request_tool_and_token_counts_once(
    framework, setup, play, model, receiver, programs, report
):
    programs.env["OTELHOOKS_OUT"] = "out"
    prompts = [("run", weather("Paris")), ("run_async", weather("Rome", "Mordor"))]
    done = play(framework, prompts, "guarded", before=setup)
    assert done.ran == [["Paris"], ["Rome"]]
    assert done.warnings == []
    spans = receiver.spans()
    counted = [span for span in spans if tokens_in(span)]
    assert len(counted) == len(model.requests)
    assert sum(map(tokens_in, counted)) == model.tokens()[0]
    assert not any("otelhooks.source" in span.attributes for span in counted)
    assert sum(map(is_a_tools, spans)) in (2, 3)  # Some make none for the call that is denied.
    assert receiver.tokens() == model.tokens()
    assert [span.outcome for span in receiver.spans("hook policy.guard")].count("deny") == 1
    assert_the_report_counts_each_once(report(), model)


@pytest.mark.parametrize("framework", ["strands", "google_adk"])
def test_the_report_counts_each_call_once_if_the_framework_makes_its_own_spans(
    framework, play, model, programs, report
):
    programs.env["OTELHOOKS_OUT"] = "out"
    play(
        framework, [("run", weather("Paris")), ("run_async", weather("Rome", "Mordor"))], "guarded"
    )
    assert_the_report_counts_each_once(report(), model)


def assert_the_report_counts_each_once(found, model):
    assert [row["calls"] for row in found["models"]] == [len(model.requests)]
    for rows in (found["models"], found["agents"], found["runs"]):
        assert sum(row["input_tokens"] for row in rows) == model.tokens()[0]
    assert [(row["calls"], row["denials"]) for row in found["tools"]] == [(3, 1)]
    assert [(run["tool_calls"], run["denials"]) for run in found["runs"]] == [(1, 0), (2, 1)]


@pytest.mark.parametrize(("capture", "is_out"), [("none", False), ("content", True)])
def test_spans_that_only_our_provider_wakes_obey_capture(play, programs, receiver, capture, is_out):
    programs.env["OTELHOOKS_CAPTURE"] = capture
    play("strands", [("run", weather("Paris"))])
    (cycle, *_) = receiver.spans("execute_event_loop_cycle")
    assert "otelhooks.source" not in cycle.attributes
    said = (str([span.attributes, span.events]) for span in receiver.spans("chat"))
    assert any("private" in text for text in said) == is_out
    assert (b"private" in receiver.raw()) == is_out
