"""Calls that are declared as data, on a small library that is made for each test."""

import asyncio
import functools
import inspect
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import ClassVar, NamedTuple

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


@pytest.mark.parametrize(("package", "shape"), [(__name__, "awaiting"), ("instrumentor", None)])
def test_an_async_guard_is_awaited_under_a_plain_decorator(cover, package, shape):
    """A library's own decorator needs `shape`, and another package's is looked through."""
    wrapper = eval("lambda city: awaited(city)", {"__name__": package, "awaited": awaited})
    hidden = functools.wraps(awaited)(wrapper)
    tiny = cover([hidden], ToolCall.at("tiny:awaited", name="city", shape=shape))

    @add_hook("before_tool")
    async def guard(call):
        to_paris(call)

    async def main():
        return await tiny.awaited("Lutetia")

    assert asyncio.run(main()) == "Paris"


def test_a_librarys_own_decorator_may_run_a_coroutine_to_its_end(cover):
    blocking = functools.wraps(awaited)(lambda city: asyncio.run(awaited(city)))
    tiny = cover([blocking], ToolCall.at("tiny:awaited", name="city"))
    add_hook("before_tool", to_paris)
    assert tiny.awaited("Lutetia") == "Paris"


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


class Forwarding:
    """As smolagents' tools: it unpacks a lone dict, and its signature has a false `self`."""

    def __call__(self, *args, for_model=False, **kwargs):
        if args and isinstance(args[0], dict):
            args, kwargs = (), args[0]
        return self.forward(*args, **kwargs)

    @staticmethod
    def forward(city, days=3):
        return city, days


Forwarding.forward.__signature__ = inspect.signature(lambda self, city, days=3: None)


def cover_forwarding(cover, **options):
    name = lambda self: type(self).__name__  # noqa: E731
    cover(
        [Forwarding], ToolCall.at("tiny:Forwarding.__call__", name=name, calls="forward", **options)
    )


@pytest.mark.parametrize(
    ("args", "kwargs"), [(["Lutetia"], {}), ([], {"city": "Lutetia"}), ([{"city": "Lutetia"}], {})]
)
def test_guards_get_what_the_function_that_a_target_calls_gets(cover, args, kwargs):
    cover_forwarding(cover)
    add_hook("before_tool", to_paris)
    events = heard("after_tool")
    assert Forwarding()(*args, for_model=True, **kwargs) == ("Paris", 3)
    assert [event.tool_input for event in events] == [{"city": "Paris", "days": 3}]


def test_the_targets_arguments_say_whether_a_denial_is_raised(cover):
    cover_forwarding(cover, raises_denials=lambda for_model: not for_model)
    add_hook("before_tool", lambda call: HookResult.deny("no"))
    assert Forwarding()("Mordor", for_model=True) == "The call of Forwarding was denied: no"
    with pytest.raises(HookDenied):
        Forwarding()("Mordor")


def test_extra_positional_arguments_are_read_and_written_under_their_own_name(cover):
    def run(name, *cities, force=False):
        return cities, force

    tiny = cover([run], ToolCall.at("tiny:run", name="name", input="cities", unless="force"))
    add_hook("before_tool", lambda call: call.tool_input.update(input=["Paris", "Rome"]))
    assert tiny.run("weather", "Lutetia") == (("Paris", "Rome"), False)


def test_an_optional_method_is_wrapped_where_only_subclasses_have_it(cover):
    class Model: ...

    cover(
        [Model],
        ModelRequest.at("tiny:Model.stream", model=lambda: "m", in_subclasses=True, optional=True),
    )

    class Local(Model):
        def stream(self, said):
            yield "Hello"

    add_hook("before_llm", lambda request: HookResult.deny("no"))
    with pytest.raises(HookDenied):
        next(Local().stream("Hi"))


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"input": "ctiy"}, "its plain has no ctiy, only city"),
        ({"unless": lambda name: name}, "its plain has no name, only city"),
        ({"calls": "forward"}, "its plain does not call self.forward"),
    ],
)
def test_a_declaration_that_does_not_fit_is_warned_of_when_patched(cover, caplog, options, says):
    cover([plain], ToolCall.at("tiny:plain", name="city", **options))
    assert says in caplog.text


@pytest.mark.parametrize("paths", [{"input": "kwrgs"}, {"input": "call.argumnts"}])
def test_a_misspelt_path_is_an_error_and_no_empty_input(paths):
    class Misspelt(ToolCall):
        reads: ClassVar = {"name": "call.name", **paths}

    call = Misspelt(lambda call, **kwargs: None, None, (SimpleNamespace(name="a"),), {})
    with pytest.raises(LookupError, match=r"has no '?(kwrgs|argumnts)"):
        call.fields()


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
        (lambda: ToolCall.at("tiny:run", name="x", has_hooks=lambda: False), "a fixed has_hooks"),
        (lambda: ToolCall.at("tiny:A.run", name="x", input="x", calls="f"), "not both"),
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
