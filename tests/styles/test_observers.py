import asyncio
import inspect

import pytest

import otelhooks as oh

METHODS = [name for name in vars(oh.AgentObserver) if name.startswith("on_")]


def test_there_are_25_methods_each_with_an_async_twin():
    assert len(METHODS) == 25
    for name in METHODS:
        twin = getattr(oh.AsyncAgentObserver, f"a_{name}")
        assert inspect.signature(twin) == inspect.signature(getattr(oh.AgentObserver, name))


@pytest.mark.parametrize("name", METHODS)
def test_each_method_hears_its_event_and_only_overridden_ones_subscribe(name, registry):
    calls = []
    cls = type("One", (oh.AgentObserver,), {name: lambda self, *args: calls.append(args)})
    oh.add_observer(cls(), registry)
    parameters = tuple(inspect.signature(getattr(oh.AgentObserver, name)).parameters)[1:]
    oh.fire_hook(f"agent.{name[3:]}", {p: p for p in parameters}, registry=registry)
    assert calls == [parameters]
    assert len(registry.list_hooks()) == 1


def test_a_misspelt_method_or_key_subscribes_nothing(registry):
    class Typo(oh.AgentObserver):
        def on_usage(self, *_): ...
        def on_tool_strat(self, *_): ...

    with pytest.raises(ValueError, match="did you mean 'on_tool_start'"):
        oh.add_observer(Typo(), registry)
    with pytest.raises(ValueError, match="did you mean 'on_agent_end'"):
        oh.add_observer({"on_error": print, "on_agent_ned": print}, registry)
    assert registry.list_hooks() == {}


def test_the_dict_is_deprecated_gets_seconds_and_runs_first():
    calls = []

    class Later(oh.AgentObserver):
        def on_tool_end(self, *_):
            calls.append("object")

    hooks = {"on_tool_end": lambda *args: calls.append(args)}
    oh.add_observer(Later())
    with pytest.warns(DeprecationWarning) as warned:
        oh.add_observer(hooks)
    oh.fire_hook("after_tool", {"tool_name": "add", "result": 3, "duration_ms": 1500})
    assert calls == [("add", 3, 1.5), "object"]
    assert warned[0].filename == __file__
    assert oh.remove_observer(hooks) is True
    assert oh.remove_observer(hooks) is False


@pytest.mark.parametrize(
    ("blocking", "order"), [(True, ["observer", "tool"]), (False, ["tool", "observer"])]
)
def test_only_a_blocking_observer_is_waited_for(blocking, order):
    steps = []

    class Observer(oh.AsyncAgentObserver):
        async def a_on_tool_start(self, *_):
            steps.append("observer")

    @oh.tool
    async def work():
        steps.append("tool")

    Observer.blocking = blocking
    oh.add_observer(Observer())
    asyncio.run(work())
    assert steps == order


def test_an_observer_hears_fired_and_awaited_events_in_order():
    steps = []

    class Observer(oh.AgentObserver):
        def on_usage(self, run_id, usage):
            steps.append(("usage", run_id))

        def on_run_end(self, run_id, result):
            steps.append(("end", run_id))

    async def main():
        async with oh.operation("agent", run_id="r1"):
            oh.fire_hook("agent.usage")

    oh.add_observer(Observer())
    asyncio.run(main())
    assert steps == [("usage", "r1"), ("end", "r1")]
