"""Runs, their time and their tokens."""

import gzip
import sys
from itertools import permutations

import genai_prices
import pytest

from otelhooks.report.index.database import Index
from otelhooks.report.views import spending
from tests.support.otlp_lines import attributes, hook, span, work, write


def tokens(rows):
    return {row["name"]: (row["input_tokens"], row["output_tokens"]) for row in rows}


def test_a_runs_time_divides_without_overlap(file, figures):
    run = work("invoke_agent", "a", 0, 100)
    tool = work("execute_tool", "t", 30, 70, run)
    write(
        file,
        *(run, tool, work("chat", "m", 0, 30, run), work("execute_tool", "beside", 40, 80, run)),
        hook("guard", 30, 35, tool),
        hook("middleware", 35, 70, tool, own_ms=2.0),
        hook("in the background", 20, 90, run, queue_wait_ms=0.1),
    )
    (found,) = figures()["runs"]
    assert found["time_in"] == {"model": 0.03, "tools": 0.043, "hooks": 0.017, "other": 0.01}


def test_tokens_add_up_by_run_agent_and_model(programs, report):
    source = """
        from otelhooks import operation
        def ask(model, sent):
            with operation("llm", model=model) as chat:
                chat.set(input_tokens=sent, output_tokens=1)
        with operation("agent", name="lead"):
            ask("large", 100)
            for _ in range(2):
                with operation("tool", name="delegate"), operation("agent", name="aide"):
                    ask("small", 10)
        ask("large", 1000)
    """
    for events in ("span", "log", "both"):
        programs.run(source, "--out", events, "--events", events)
        found = report(events)
        assert tokens(found["models"]) == {"large": (1100, 2), "small": (20, 2)}
        assert tokens(found["agents"]) == {"lead": (100, 1), "aide": (20, 2)}
        lead = found["runs"][0]["id"]
        assert [
            (r["agent"], r["input_tokens"], r["tool_calls"], r["parent"]) for r in found["runs"]
        ] == [
            ("lead", 120, 2, None),
            *[("aide", 10, 0, lead)] * 2,
        ]


def test_a_run_is_there_before_it_ends(file, figures):
    run = work("invoke_agent", "a", 0, 100)
    chat = work("chat", "m", 10, 30, run, tokens=(5, 1))
    chat["attributes"] += attributes({"gen_ai.agent.name": "a"})
    for line, outcome, seconds in ((chat, "unfinished", 0.02), (run, "allow", 0.1)):
        write(file, line)
        (found,) = figures()["runs"]
        assert found["outcome"] == outcome
        assert found["seconds"] == seconds
        assert found["input_tokens"] == 5


def test_a_frameworks_own_spans_count_once_in_whatever_order_they_come(tmp_path, figures):
    run = work("invoke_agent", "theirs", 0, 100, run=None)
    run["attributes"] += attributes({"gen_ai.usage.input_tokens": 12})
    outer = work("chat", "m", 0, 20, run, run=None, tokens=(5, 1))
    inner = work("chat", "m", 1, 19, outer, run=None, tokens=(5, 1))
    seen = work("chat", "m-2026", 50, 70, run, run=None, tokens=(7, 1))
    ours = work("chat", "m", 51, 69, seen, tokens=(7, 1))
    tool = span("t", 20, 50, {"openinference.span.kind": "TOOL", "tool.name": "t"}, run)
    for number, lines in enumerate(permutations([(run, tool), (outer, seen), (inner,), (ours,)])):
        index = Index(tmp_path / str(number))
        for line in lines:
            write(tmp_path / str(number) / "a.jsonl", *line)
            found = figures(index)
        assert [(row["name"], row["calls"]) for row in found["models"]] == [("m", 2)]
        assert tokens(found["models"]) == {"m": (12, 2)}
        assert [(r["agent"], r["input_tokens"], r["tool_calls"]) for r in found["runs"]] == [
            ("theirs", 12, 1)
        ]


def test_cost_is_that_of_each_request_by_its_own_size(file, figures):
    model, sizes = "claude-sonnet-4-5", [150_000, 150_001, 300_000]
    write(file, *(work("chat", model, n, n + 1, tokens=(size, 10)) for n, size in enumerate(sizes)))
    write(file, work("chat", "home-made", 0, 1, tokens=(5, 5)))
    each = (genai_prices.Usage(input_tokens=size, output_tokens=10) for size in sizes)
    expected = float(sum(genai_prices.calc_price(usage, model).total_price for usage in each))
    costs = {row["name"]: row["cost"] for row in figures()["models"]}
    assert costs == {model: pytest.approx(expected), "home-made": None}


def test_without_the_price_library_there_is_no_cost(file, figures, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    monkeypatch.setattr(spending, "has_prices", spending.has_prices.__wrapped__)
    write(file, work("chat", "gpt-4o", 0, 1, tokens=(5, 5)))
    assert [(row["input_tokens"], row["cost"]) for row in figures()["models"]] == [(5, None)]


def test_an_unknown_frameworks_agent_has_the_tokens_of_our_requests_below_it(file, figures):
    run = work("invoke_agent", "theirs", 0, 100, run=None)
    stream_end = work("chat", "m", 31, 31, run=None, tokens=(5, 1))
    merged = work("execute_tool", "(merged tools)", 40, 41, run, run=None)
    write(file, work("chat", "m", 10, 30, run, tokens=(5, 1)), run, stream_end, merged)
    found = figures()
    assert tokens(found["agents"]) == {"theirs": (5, 1)}
    assert tokens(found["models"]) == {"m": (5, 1)}
    assert found["tools"] == []


def test_a_request_counts_once_though_its_two_spans_are_in_two_traces(file, figures):
    run = work("invoke_agent", "theirs", 0, 100, run=None)
    theirs = work("chat", "m", 10, 30, run, run=None, tokens=(5, 1))
    write(file, work("chat", "m", 11, 29, tokens=(5, 1)), theirs, run)
    found = figures()
    assert tokens(found["models"]) == {"m": (5, 1)}
    assert found["runs"][0]["input_tokens"] == 5


def test_another_librarys_call_beside_ours_is_not_taken_for_a_duplicate(file, figures):
    request = span("request", 0, 100)
    ours, theirs = (work("invoke_agent", str(r), 0, 100, request, run=r) for r in ("ours", None))
    chats = (
        work("chat", "a", 0, 90, ours, "ours", (7, 1)),
        work("chat", "b", 0, 90, theirs, None, (9, 1)),
    )
    write(file, request, ours, theirs, *chats)
    assert tokens(figures()["agents"]) == {"ours": (7, 1), "None": (9, 1)}


def test_an_applications_own_provider_is_recorded_from_its_first_span(programs, report):
    source = """
        import os
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        trace.set_tracer_provider(TracerProvider())
        os.environ["OTEL_SERVICE_NAME"] = "late"
        said = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
        said |= {"gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 1}
        trace.get_tracer("app").start_span("chat m", attributes=said).end()
        import otelhooks
        otelhooks.fire_hook("a.b")
    """
    programs.run(source, "--out", "out")
    assert tokens(report()["models"]) == {"m": (5, 1)}
    assert "late" in [program["name"] for program in report()["programs"]]


def test_of_a_librarys_two_spans_for_one_run_the_one_with_the_error_counts(file, figures):
    outer = {**work("invoke_agent", "a", 0, 100, run=None), "status": {"code": 2}}
    write(file, outer, span("a.run", 1, 99, {"openinference.span.kind": "AGENT"}, outer))
    assert [(run["agent"], run["outcome"]) for run in figures()["runs"]] == [("a", "error")]


def test_a_librarys_request_beside_ours_counts_once_though_ours_has_no_tokens(file, figures):
    run = work("invoke_agent", "a", 0, 100)
    write(file, run, work("chat", "m", 11, 29, run), work("chat", "m", 10, 30, run, None, (5, 1)))
    assert [row["calls"] for row in figures()["models"]] == [1]


def test_a_run_follows_its_trace_as_that_gains_a_link_and_loses_a_part(file, figures):
    run = work("invoke_agent", "a", 0, 100)
    between = span("the application's", 10, 20, parent=run)
    lines = [
        (work("execute_tool", "t", 1, 2, run),),
        (run, hook("h", 11, 12, between, outcome="deny")),
        (between,),
    ]
    for number, line in enumerate(lines):
        write(file.with_name("line"), *line)
        part = file.with_name(f"part-{number:08}.jsonl.gz")
        part.write_bytes(gzip.compress(file.with_name("line").read_bytes()))
        file.with_name("line").unlink()
        found = figures()
    assert [(run["tool_calls"], run["denials"]) for run in found["runs"]] == [(1, 1)]
    file.with_name("part-00000000.jsonl.gz").unlink()
    assert [(run["tool_calls"], run["denials"]) for run in figures()["runs"]] == [(0, 1)]
