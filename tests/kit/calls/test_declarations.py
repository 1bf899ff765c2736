"""Calls that are declared as data, on a small library that is made for each test."""

import asyncio
import functools
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import pytest

from otelhooks import HookDenied, HookResult, add_hook
from otelhooks.core import tool_ledger
from otelhooks.kit import AgentRun, Integration, LibraryCall, MayNotRun, ModelRequest, ToolCall
from otelhooks.patching.apply_seams import patch_seam


@pytest.fixture
def cover(monkeypatch):
    """Applies declarations to a module named `tiny`, which has the given members."""
    patches = []

    def apply(members, *declarations, **options):
        module = ModuleType("tiny")
        vars(module).update({member.__name__: member for member in members})
        monkeypatch.setitem(sys.modules, "tiny", module)
        integration = Integration("tiny", ["tiny"], declarations, **options)
        patches.extend(patch_seam(seam, integration) for seam in integration.seams)
        return module

    yield apply
    for patch in patches:
        patch.undo()


def heard(*events):
    payloads = []
    for event in events:
        add_hook(event, payloads.append, observe=True)
    return payloads


def to_paris(call):
    call.tool_input["city"] = "Paris"


def plain(city):
    return city


async def awaited(city):
    return city


def yielded(city):
    yield city


async def streamed(city):
    yield city


@asynccontextmanager
async def entered(city):
    yield city


async def joined(chunks):
    return "".join([chunk async for chunk in chunks])


async def inside(manager):
    async with manager as value:
        return value


@pytest.mark.parametrize(
    ("function", "use"),
    [
        (plain, lambda result: result),
        (awaited, asyncio.run),
        (yielded, "".join),
        (streamed, lambda result: asyncio.run(joined(result))),
        (entered, lambda result: asyncio.run(inside(result))),
    ],
)
def test_a_target_of_any_shape_is_guarded_when_it_runs(cover, function, use):
    tiny = cover([function], ToolCall.at(f"tiny:{function.__name__}", name=lambda: "weather"))
    add_hook("before_tool", to_paris)
    events = heard("before_tool", "after_tool")
    result = getattr(tiny, function.__name__)("Lutetia")
    assert bool(events) == (function is plain)
    assert use(result) == "Paris"
    assert [event.event_name for event in events] == ["before_tool", "after_tool"]


def test_shape_lets_an_async_guard_be_awaited_under_a_plain_decorator(cover):
    hidden = functools.wraps(awaited)(lambda city: awaited(city))
    tiny = cover([hidden], ToolCall.at("tiny:awaited", name="city", shape="awaiting"))

    @add_hook("before_tool")
    async def guard(call):
        to_paris(call)

    async def main():
        return await tiny.awaited("Lutetia")

    assert asyncio.run(main()) == "Paris"


@dataclass(frozen=True)
class Frozen:
    use: object


class Pair(NamedTuple):
    use: object


@pytest.mark.parametrize("holder", [Frozen, Pair, SimpleNamespace])
def test_a_rewrite_copies_each_object_along_its_path(cover, holder):
    def run(context):
        return holder(use=context.use["input"])

    paths = {"name": "context.use.name", "input": "context.use.input", "output": "result.use"}
    tiny = cover([run], ToolCall.at("tiny:run", **paths))
    add_hook("before_tool", to_paris)
    add_hook("after_tool", lambda call: call.tool_output.update(seen=True))
    context = holder(use={"name": "weather", "input": {"city": "Lutetia"}})
    assert tiny.run(context) == holder(use={"city": "Paris", "seen": True})
    assert context.use["input"] == {"city": "Lutetia"}


@pytest.mark.parametrize(("args", "kwargs"), [(["Lutetia"], {}), ([], {"city": "Lutetia"})])
def test_forwarded_arguments_get_the_names_of_the_users_function(cover, args, kwargs):
    class Tool:
        def __call__(self, *args, tidy=False, **kwargs):
            return tidy, self.forward(*args, **kwargs)

        def forward(self, city, days=3):
            return city, days

    declared = ToolCall.at("tiny:Tool.__call__", name=lambda: "weather", function="self.forward")
    cover([Tool], declared)
    add_hook("before_tool", to_paris)
    events = heard("after_tool")
    assert Tool()(*args, tidy=True, **kwargs) == (True, ("Paris", 3))
    assert events[0].tool_input == {"city": "Paris", "days": 3}


def test_keyword_arguments_are_read_and_written_under_their_own_name(cover):
    def run(name, **options):
        return options

    tiny = cover([run], ToolCall.at("tiny:run", name="name", input="options"))
    add_hook("before_tool", lambda call: call.tool_input.pop("force") and None)
    assert tiny.run(name="wipe", disk="a", force=True) == {"disk": "a"}


def test_a_rewrite_leaves_the_other_arguments_the_same_objects(cover):
    def run(city, where):
        return where

    tiny = cover([run], ToolCall.at("tiny:run", name=lambda: "weather"))
    add_hook("before_tool", to_paris)
    assert tiny.run("Lutetia", where := Frozen(1)) is where


def test_an_input_that_is_no_dict_is_shown_under_one_key(cover):
    tiny = cover([plain], ToolCall.at("tiny:plain", name=lambda: "weather", input="city"))
    add_hook("before_tool", lambda call: call.tool_input.update(input="Paris"))
    assert tiny.plain("Lutetia") == "Paris"


def test_a_denial_is_a_refusal_or_is_raised(cover):
    tiny = cover(
        [plain, yielded],
        ToolCall.at("tiny:plain", name="city", refusal=lambda text: {"error": text}),
        ToolCall.at("tiny:yielded", name="city", raises_denials=True),
    )
    add_hook("before_tool", lambda call: HookResult.deny("no"))
    assert tiny.plain("Mordor") == {"error": "The call of Mordor was denied: no"}
    with pytest.raises(HookDenied):
        next(tiny.yielded("Mordor"))


def test_after_hooks_get_a_result_that_reports_a_failure(cover):
    tiny = cover([plain], ToolCall.at("tiny:plain", name=lambda: "t", failure="result.error"))
    events = heard("after_tool")
    tiny.plain({"error": "no such city"})
    assert [event.tool_error for event in events] == ["no such city"]


def test_hooks_can_change_both_ends_of_a_run_that_calls_itself(cover):
    class Agent:
        name = "scout"

        def run(self, task, retries=1):
            return self.run(task, 0) if retries else SimpleNamespace(text=f"did {task}")

    paths = {"name": "self.name", "prompt": "task", "answer": "result.text"}
    cover([Agent], AgentRun.at("tiny:Agent.run", **paths, calls_itself=True))
    add_hook(
        "before_agent", lambda run: setattr(run, "prompt", f"{run.prompt} as {run.agent_name}")
    )
    add_hook("after_agent", lambda run: setattr(run, "response", run.response.upper()))
    assert Agent().run("this").text == "DID THIS AS SCOUT"


def test_a_models_subclasses_are_declared_with_it(cover):
    class Model:
        def generate(self, messages): ...

    options = {"model": "self.id", "response": "result.text", "usage": "result.usage"}
    cover([Model], ModelRequest.at("tiny:Model.generate", in_subclasses=True, **options))

    class Local(Model):
        id = "small"

        def generate(self, said):
            return {"text": "Hello", "usage": {"input_tokens": 7, "output_tokens": 3}}

    events = heard("after_llm")
    Local().generate([Frozen("x"), {"role": "user", "content": "Hi"}])
    (event,) = events
    assert (event.model, event.prompt, event.response) == ("small", "Hi", "Hello")
    assert event.messages[0] == {"use": "x"}
    assert event.input_tokens == 7


def test_the_integrations_control_flow_is_no_error(cover):
    class NeedsApproval(Exception):
        pass

    def run():
        raise NeedsApproval

    step = LibraryCall.at("tiny:run", kind="step", name=lambda: "deploy")
    tiny = cover([run], step, control_flow={"NeedsApproval": "ask"})
    events = heard("agent.step_intro", "on_error")
    with pytest.raises(NeedsApproval):
        tiny.run()
    assert [event.event_name for event in events] == ["agent.step_intro"]


def test_unless_leaves_a_call_alone(cover):
    tiny = cover([plain], ToolCall.at("tiny:plain", name="city", unless=lambda city: city == "Oz"))
    events = heard("before_tool")
    assert [tiny.plain("Oz"), tiny.plain("Rome")] == ["Oz", "Rome"]
    assert [event.tool_name for event in events] == ["Rome"]


@pytest.mark.parametrize(
    ("declare", "says"),
    [
        (lambda: ToolCall.at("tiny:run", nmae="x"), "no option 'nmae'"),
        (lambda: ToolCall.at(name="x"), "needs a target"),
        (lambda: ToolCall.at("tiny.run", name="x"), "pkg.module:function"),
        (lambda: ToolCall.at("tiny:run", name="x", shape="async"), "such as 'awaiting'"),
        (lambda: ToolCall.at("tiny:run"), "needs a name"),
        (lambda: ToolCall.at("tiny:A.run", in_subclasses=True), "needs a name"),
        (lambda: LibraryCall.at("tiny:run", name="x"), "kind is one of"),
        (lambda: ToolCall.at("tiny:run", name="x", input=lambda x: x), "may rewrite"),
        (lambda: ToolCall.at("tiny:run", name="x", input="self.arguments"), "may rewrite"),
        (lambda: ToolCall.at("tiny:run", name="x", output=lambda result: 1), "may rewrite"),
    ],
)
def test_a_wrong_declaration_is_refused_at_once(declare, says):
    with pytest.raises((TypeError, ValueError), match=says):
        Integration("tiny", ["tiny"], [declare()])


@pytest.mark.parametrize(("city", "settled"), [("Rome", []), (None, [("weather", "call 1")])])
def test_may_not_run_waits_for_a_coroutine_that_a_decorator_hides(
    cover, monkeypatch, city, settled
):
    async def handle(name, call_id):
        return city and tiny.plain(city)

    tiny = cover(
        [plain, functools.wraps(handle)(lambda *args: handle(*args))],
        ToolCall.at("tiny:plain", name="city"),
        MayNotRun("tiny:handle", name="name", id="call_id"),
    )
    found = []
    monkeypatch.setattr(tool_ledger, "settle", lambda *call: found.append(call))
    assert asyncio.run(tiny.handle("weather", "call 1")) == city
    assert [call for call in found if call[0] == "weather"] == settled
