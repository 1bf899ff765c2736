import asyncio
import gc
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context

import pytest
from opentelemetry import trace

from otelhooks import HookDenied, HookResult, add_hook, fire_hook, operation, tool
from otelhooks.core.context import context_to_carry
from otelhooks.core.emission import run_ids
from tests.support.memory import Memory


def story(heard):
    return [" ".join(filter(None, (e.event_name, getattr(e, "status", "")))) for e in heard]


def test_a_run_is_one_trace_in_the_genai_conventions(telemetry):
    with operation("agent", name="helper", prompt="private") as run:
        with operation("llm", model="m1", provider="openai", messages=["private"]) as chat:
            chat.set(response="private", usage={"prompt_tokens": 7, "completion_tokens": 2})
        tool(lambda text: text, name="echo")("private")
        run.set(response="private")
    agent, chat, call = telemetry.spans()
    assert [span.name for span in (agent, chat, call)] == [
        "invoke_agent helper",
        "chat m1",
        "execute_tool echo",
    ]
    assert chat.parent == call.parent == agent.id
    assert {k: v for k, v in chat.attributes.items() if k.startswith("gen_ai")} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.agent.name": "helper",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m1",
        "gen_ai.usage.input_tokens": 7,
        "gen_ai.usage.output_tokens": 2,
    }
    tokens = telemetry.points("gen_ai.client.token.usage")
    assert {p.labels["gen_ai.token.type"]: p.sum for p in tokens} == {"input": 7, "output": 2}
    for metric in ("invoke_agent", "execute_tool", "client.operation"):
        assert telemetry.count(f"gen_ai.{metric}.duration") == 1
    assert b"private" not in telemetry.raw()


def test_content_goes_on_the_span_when_asked_for():
    telemetry = Memory().instrument(capture="content")
    with operation("llm", messages=[{"role": "system", "content": "Be brief"}]):
        tool(lambda city, api_key: "sunny", name="weather")("Oslo", "private")
    chat, call = (span.attributes for span in telemetry.spans())
    parts = '"parts": [{"type": "text", "content": "Be brief"}]'
    assert chat["gen_ai.input.messages"] == '[{"role": "system", ' + parts + "}]"
    assert call["gen_ai.tool.call.arguments"] == '{"city": "Oslo", "api_key": "[masked]"}'
    assert call["gen_ai.tool.call.result"] == "sunny"


@pytest.mark.parametrize(
    ("raised", "status", "outcome"),
    [(KeyError, "failed", "error"), (KeyboardInterrupt, "cancelled", "cancelled")],
)
def test_an_error_is_announced_and_passes_through(raised, status, outcome, heard, telemetry):
    with pytest.raises(raised), operation("tool", name="t"):
        raise raised
    assert story(heard) == ["before_tool", f"agent.tool_error {status}", f"on_error {status}"]
    span = telemetry.span("execute_tool")
    assert (span.outcome, span.failed) == (outcome, outcome == "error")


def test_a_denied_operation_has_an_end_and_is_not_an_error(heard, telemetry):
    add_hook("before_llm", lambda _: HookResult.deny("budget"), matcher="big", name="thrift")
    with operation("llm", model="small"):
        pass
    with pytest.raises(HookDenied, match="Denied by thrift: budget"), operation("llm", model="big"):
        pytest.fail("it ran")
    assert story(heard) == ["before_llm", "after_llm", "before_llm", "on_error denied"]
    span = telemetry.span("chat big")
    assert (span.outcome, span.failed) == ("deny", False)
    assert span.attributes["otelhooks.decided_by"] == "thrift"


def test_a_task_that_is_cancelled_in_a_hook_or_in_the_tool_still_ends(heard, telemetry):
    async def stop(*_):
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    add_hook("before_tool", stop, matcher="in_hook")
    for name in ("in_hook", "in_tool"):
        with pytest.raises(asyncio.CancelledError):
            asyncio.run(tool(stop, name=name)())
    assert story(heard).count("on_error cancelled") == 2
    assert [span.outcome for span in telemetry.spans("execute_tool")] == ["cancelled"] * 2


def test_steps_and_jobs(heard, telemetry):
    with suppress(KeyError), operation("job", name="nightly"):
        with operation("step", name="plan"):
            pass
        raise KeyError
    steps = ["agent.step_intro", "agent.step_leave"]
    assert story(heard) == ["job_started running", *steps, "job_completed failed"]
    assert telemetry.parent(telemetry.span("step plan")).name == "job nightly"
    assert telemetry.count("otelhooks.job.duration") == 1


def test_ids_hold_across_tasks_pools_and_threads(heard, telemetry):
    @tool
    def work():
        meet.wait()

    async def main():
        async with operation("agent", run_id="r1"):
            thread = threading.Thread(target=work)
            thread.start()
            await asyncio.gather(asyncio.to_thread(work), asyncio.wrap_future(pool.submit(work)))
            thread.join()

    meet = threading.Barrier(3)
    with ThreadPoolExecutor(1) as pool:
        asyncio.run(main())
        pool.submit(tool(lambda: None, name="unrelated")).result()
    ends = [[e for e in heard if e.event_name == name] for name in ("before_tool", "after_tool")]
    assert [event.run_id == "r1" for event in ends[0]] == [True, True, True, False]
    assert len({e.call_id for e in ends[0]} & {e.call_id for e in ends[1]}) == 4
    parents = [telemetry.parent(span) for span in telemetry.spans("execute_tool")]
    assert [parent and parent.name for parent in parents] == ["invoke_agent"] * 3 + [None]


def test_a_nested_agent_has_its_own_run():
    with operation("agent") as outer, operation("agent") as inner:
        assert inner.data.parent_run_id == outer.data.run_id != inner.data.run_id


def test_hooks_rewrite_any_kind_of_argument_and_the_result():
    class Box:
        @tool
        def pack(self, first, /, second=2, *rest, size=0, **options):
            return first, second, rest, size, options

    @add_hook("before_tool")
    def double(call):
        assert list(call.tool_input) == ["first", "second", "rest", "size", "colour"]
        call.tool_input = {name: value * 2 for name, value in call.tool_input.items()}

    add_hook("after_tool", lambda call: setattr(call, "result", [*call.tool_output]))
    assert Box().pack(1, 2, 3, size=4, colour="r") == [2, 4, (3, 3), 8, {"colour": "rr"}]


@pytest.mark.parametrize("event", ["before_tool", "after_tool"])
def test_a_block_returns_none_but_only_from_the_blocked_tool(event):
    @tool
    def outer():
        with operation("tool", name="blocked"):
            pass

    add_hook(event, lambda _: HookResult.block(), matcher="blocked")
    assert tool(lambda: "result", name="blocked")() is None
    with pytest.raises(HookDenied):
        outer()


def current():
    return getattr(trace.get_current_span(), "name", None)


def held(seen):
    with operation("llm", model="m"):
        for chunk in "ab":
            seen.append(current())
            yield chunk


async def held_async(seen):
    async with operation("llm", model="m"):
        for chunk in "ab":
            seen.append(await asyncio.to_thread(current))
            yield chunk


@tool(name="m")
def decorated(seen):
    for chunk in "ab":
        seen.append(current())
        yield chunk


@tool(name="m")
async def decorated_async(seen):
    for chunk in "ab":
        seen.append(current())
        yield chunk


@pytest.mark.parametrize("finish", [True, False], ids=["finished", "abandoned"])
@pytest.mark.parametrize("stream", [held, held_async, decorated, decorated_async])
def test_a_stream_ends_and_never_leaks_to_its_consumer(stream, finish, telemetry, warnings_logged):
    inside, outside = [], []

    async def chunks():
        source = stream(inside)
        if hasattr(source, "__aiter__"):
            async for chunk in source:
                yield chunk
        else:
            for chunk in source:
                yield chunk

    async def main():
        async with operation("agent", name="a"):
            async for _ in chunks():
                outside.append(current())
                if not finish:
                    break
            outside.append(current())
        outside.append(current())

    asyncio.run(main())
    gc.collect()  # Python 3.12 keeps the locals of a generator that it has closed.
    (span,) = [span for span in telemetry.spans() if span.name.endswith(" m")]
    assert (set(inside), span.outcome) == ({span.name}, "allow" if finish else "cancelled")
    assert (set(outside[:-1]), outside[-1], warnings_logged()) == ({"invoke_agent a"}, None, [])


def firing():
    with operation("agent", name="a"):
        fire_hook("app.inside")
        yield


@pytest.mark.parametrize("has_loop", [False, True])
def test_an_async_subscriber_is_in_a_generators_operation_only_for_its_events(
    has_loop, telemetry, warnings_logged
):
    agents, both_heard = {}, asyncio.Event()

    async def note(event):
        agents[event.event_name] = run_ids().get("agent_name")
        if len(agents) == 2:
            both_heard.set()

    async def on_a_loop():
        for _ in firing():
            fire_hook("app.outside")
            await both_heard.wait()

    add_hook("app.*", note)
    if has_loop:
        asyncio.run(on_a_loop())
    else:
        for _ in firing():
            fire_hook("app.outside")
    assert (agents, warnings_logged()) == ({"app.inside": "a", "app.outside": None}, [])


def test_what_we_carry_elsewhere_keeps_the_span_of_whoever_asked(telemetry):
    def stream():
        with operation("llm", model="m"):
            yield context_to_carry()

    with operation("agent", name="a"), ThreadPoolExecutor(1) as pool:
        for inside in stream():
            spans = [
                pool.submit(each.run, current).result() for each in (inside, context_to_carry())
            ]
    assert spans == ["chat m", "invoke_agent a"]


@pytest.mark.parametrize("stream", [held, held_async, decorated, decorated_async])
def test_a_task_that_starts_between_items_is_outside_or_warned_of(
    stream, telemetry, warnings_logged, caplog, monkeypatch
):
    # As a handler does that puts trace ids on each record.
    monkeypatch.setattr(caplog.handler, "filters", [lambda _: current() or True])
    caplog.set_level(logging.DEBUG, "otelhooks")

    async def main():
        source = stream([])
        if hasattr(source, "__aiter__"):
            return [await asyncio.to_thread(current) async for _ in source]
        return [await asyncio.to_thread(current) for _ in source]

    seen = asyncio.run(main())
    if stream in (decorated, decorated_async):
        assert (seen, warnings_logged()) == ([None, None], [])
    else:
        (warning,) = warnings_logged()
        assert f"{stream.__name__} ({__file__}:" in warning
        assert "between items" in warning and "Move the `with`" in warning


def test_a_generator_that_is_resumed_outside_its_operation_is_warned_of(telemetry, warnings_logged):
    for _ in range(2):
        source = held([])
        while copy_context().run(next, source, None):  # As Starlette reads a response's body.
            assert current() is None
    (warning,) = warnings_logged()
    assert "held (" in warning and "resumed outside" in warning
    assert [span.outcome for span in telemetry.spans()] == ["allow", "allow"]


def test_an_operation_in_a_context_manager_is_current_in_its_block(telemetry):
    @contextmanager
    def session():
        with operation("agent", name="a"):
            yield

    with session():
        assert current() == "invoke_agent a"
    assert current() is None


def test_hooks_rewrite_and_stop_chunks(heard):
    add_hook("agent.tool_chunk", lambda event: setattr(event, "chunk", event.chunk.upper()))
    assert list(decorated([])) == ["A", "B"]
    assert heard[-1].tool_output == "AB"
    add_hook("agent.tool_chunk", lambda event: HookResult.block() if event.chunk == "B" else None)
    assert list(decorated([])) == ["A"]
    assert story(heard)[-1] == "on_error denied"
