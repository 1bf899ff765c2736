"""What every style promises, to sync and async subscribers, however the event is emitted."""

import ast
import asyncio
from types import SimpleNamespace

import pytest

import otelhooks as oh
from tests.styles.metadata import METADATA
from tests.support.programs import ROOT

# Each style subscribes `act(tool_name)` to tool calls, and returns the user's function and an undo.


def function(act, is_async):
    def plain(event):
        act(event.tool_name)

    async def waiting(event):
        await asyncio.sleep(0)
        act(event.tool_name)

    chosen = waiting if is_async else plain
    hook_id = oh.add_hook("before_tool", chosen, fail_open=True)
    return chosen, lambda: oh.remove_hook(hook_id)


def callback(act, is_async):
    def plain(tool_name):
        act(tool_name)

    async def waiting(tool_name):
        await asyncio.sleep(0)
        act(tool_name)

    chosen = waiting if is_async else plain
    hook_id = oh.register_display_callback("on_tool_start", chosen)
    return chosen, lambda: oh.remove_hook(hook_id)


def class_hook(act, is_async):
    def plain(self, event):
        act(event.tool_name)

    async def waiting(self, event):
        await asyncio.sleep(0)
        act(event.tool_name)

    chosen = waiting if is_async else plain
    members = {**METADATA, "event_types": ["BEFORE_TOOL"], "on_triggered": chosen}
    hook = oh.load_hook(type("Hook", (oh.BaseEventHook,), members))
    return chosen, lambda: oh.unload_hook(hook)


def observer(act, is_async):
    class Plain(oh.AgentObserver):
        def on_tool_start(self, run_id, call_id, tool_name, tool_args):
            act(tool_name)

    class Waiting(oh.AsyncAgentObserver):
        async def a_on_tool_start(self, run_id, call_id, tool_name, tool_args):
            await asyncio.sleep(0)
            act(tool_name)

    instance = Waiting() if is_async else Plain()
    oh.add_observer(instance)
    chosen = Waiting.a_on_tool_start if is_async else Plain.on_tool_start
    return chosen, lambda: oh.remove_observer(instance)


def matcher(act, is_async):
    def plain(event):
        act(event.tool_name)

    async def waiting(event):
        await asyncio.sleep(0)
        act(event.tool_name)

    made = oh.Matcher("agent.tool_call")
    return made.handle()(waiting if is_async else plain), made.remove


@pytest.fixture(params=[function, callback, class_hook, observer, matcher])
def style(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def subscribe(request, style):
    return lambda act: style(act, request.param)


def on_a_loop(emit):
    async def main(names):
        for name in names:
            await emit(name)
        await oh.drain()

    return lambda *names: asyncio.run(main(names))


async def fire_from_a_coroutine(name):
    oh.fire_hook("before_tool", {"tool_name": name})


async def call_async_tool(name):
    await oh.tool(asyncio.sleep, name=name)(0)


EMITTERS = {
    "fire_hook": lambda *names: [oh.fire_hook("before_tool", {"tool_name": n}) for n in names],
    "fire_hook on a loop": on_a_loop(fire_from_a_coroutine),
    "decide": lambda *names: [oh.decide("on_tool_start", {"tool_name": n}) for n in names],
    "adecide": on_a_loop(lambda name: oh.adecide("agent.tool_call", {"tool_name": name})),
    "tool": lambda *names: [oh.tool(lambda: None, name=n)() for n in names],
    "async tool": on_a_loop(call_async_tool),
    "trigger_event": on_a_loop(
        lambda name: oh.MatcherFactory.trigger_event(oh.StepToolCallEvent(tool_name=name))
    ),
}


@pytest.fixture(params=EMITTERS)
def emit(request):
    return EMITTERS[request.param]


def test_subscribers_hear_every_event_in_order(subscribe, emit):
    heard = []
    for number in (1, 2):
        subscribe(lambda name, number=number: heard.append(f"{name}{number}"))
    emit("a", "b")
    assert heard == ["a1", "a2", "b1", "b2"]


def test_a_failure_is_logged_and_reaches_no_one_else(subscribe, warnings_logged):
    heard = []
    subscribe(lambda name: 1 / 0)
    subscribe(heard.append)
    EMITTERS["fire_hook"]("a")
    EMITTERS["fire_hook on a loop"]("b")
    assert heard == ["a", "b"]
    assert len(warnings_logged()) == 1


def test_only_a_guard_that_fails_closed_can_stop_a_call_by_crashing(style, subscribe):
    subscribe(lambda name: 1 / 0)
    assert bool(oh.decide("before_tool", {"tool_name": "a"})) == (style is not matcher)


def test_removal_during_dispatch_takes_effect_from_the_next_event(subscribe, emit):
    heard, second = [], SimpleNamespace()
    subscribe(lambda name: second.undo())
    _, second.undo = subscribe(heard.append)
    emit("a")
    emit("b")
    assert heard == ["a"]


def test_each_call_has_one_span_named_after_the_users_function(subscribe, emit, telemetry):
    own, _ = subscribe(lambda name: None)
    emit("a")
    span = telemetry.span("hook ")
    assert span.name == f"hook {own.__module__}.{own.__qualname__}"
    assert span.attributes["code.line.number"] == own.__code__.co_firstlineno
    assert span.trace_id == telemetry.event("before_tool").trace_id


@pytest.mark.parametrize("file", sorted(ROOT.glob("otelhooks/styles/*.py")), ids=lambda f: f.name)
def test_no_style_dispatches_or_catches(file):
    nodes = list(ast.walk(ast.parse(file.read_text())))
    caught = {ast.unparse(n.type) if n.type else "" for n in nodes if type(n) is ast.ExceptHandler}
    assert caught <= {"InvalidVersion", "InvalidSpecifier"}
    assert not any(getattr(node, "attr", None) == "callback" for node in nodes)
