import asyncio
import logging

import pytest

import otelhooks as oh
from tests.styles.metadata import METADATA


def hook_class(**members):
    return type("Hook", (oh.BaseEventHook,), {**METADATA, **members})


@pytest.mark.parametrize(
    ("members", "says"),
    [
        ({"compatible_framework_version": ">=9"}, "test (Hook): it needs otelhooks >=9"),
        ({"compatible_framework_version": "new"}, "must be a specifier"),
        ({"version": "latest"}, "PEP 440"),
        ({"label": None, "authors": []}, "label must be a non-empty string; authors"),
        ({"event_types": ["agent_registred"]}, "did you mean 'agent_registered'"),
    ],
)
def test_wrong_metadata_is_named(members, says):
    with pytest.raises(oh.HookLoadError) as raised:
        oh.load_hook(hook_class(**members))
    assert says in str(raised.value)


@pytest.mark.parametrize("wanted", [">=0.1", f"=={oh.__version__}"])
def test_a_hook_for_this_release_loads(wanted):
    heard = []
    members = {"event_types": ["a.b"], "on_triggered": lambda self, event: heard.append(event)}
    oh.load_hook(hook_class(compatible_framework_version=wanted, **members))
    oh.fire_hook("a.b")
    assert len(heard) == 1


@pytest.mark.parametrize("wanted", [f">{oh.__version__}", "==0.1.*", "<0.1", ">0.1.0,<0.2"])
def test_a_hook_for_another_release_is_refused(wanted):
    with pytest.raises(oh.HookLoadError) as raised:
        oh.load_hook(hook_class(compatible_framework_version=wanted))
    assert str(raised.value).endswith(f"it needs otelhooks {wanted}, and this is {oh.__version__}")


def test_a_failed_set_up_leaves_nothing_subscribed(registry):
    async def on_setup(self):
        self.subscribe_to_event_type("a.b")
        self.config["url"]

    with pytest.raises(oh.HookLoadError, match="test: KeyError: 'url'"):
        oh.load_hook(hook_class(on_setup=on_setup, event_types=["c.d"]), registry=registry)
    assert registry.list_hooks() == {}


def test_subscriptions_are_the_registrys_and_each_instances_own(registry):
    cls = hook_class(event_types={oh.EventType.AGENT_TASKED})
    one, other = (oh.load_hook(cls, registry=registry) for _ in range(2))
    one.subscribe_to_event_type("on_tool_start")
    one.subscribe_to_event_type("before_tool")
    one.unsubscribe_from_event_type("AGENT_TASKED")
    assert one.subscribed_event_types == {"before_tool"}
    assert other.subscribed_event_types == {"agent_tasked"}
    assert "agent.tool_call" in one.subscribed_event_types
    assert len(registry.list_hooks()["before_tool"]) == 1
    registry.clear()
    assert one.subscribed_event_types == frozenset()


def test_strings_are_in_the_event_type():
    assert "agent_tasked" in oh.EventType
    assert "x" not in oh.EventType


def test_async_set_up_and_teardown_work_on_a_running_loop_and_teardown_runs_once():
    loops = []

    async def note(self):
        loops.append(asyncio.get_running_loop())

    async def main():
        cls = hook_class(on_setup=note, on_teardown=note)
        hook = oh.load_hook(cls)
        oh.unload_hook(hook)
        oh.unload_hook(hook)
        await oh.aunload_hook(await oh.aload_hook(cls))
        return [loop is asyncio.get_running_loop() for loop in loops]

    assert asyncio.run(main()) == [False, False, True, True]


def test_a_failed_teardown_is_logged(warnings_logged):
    oh.unload_hook(oh.load_hook(hook_class(on_teardown=lambda self: 1 / 0)))
    assert warnings_logged() == ["otelhooks: the teardown of test failed"]


def test_the_logger_takes_braces(caplog):
    caplog.set_level(logging.INFO)
    oh.load_hook(hook_class()).logger.info("{} of {total}: 100%", 1, total=2)
    (record,) = caplog.records
    assert record.getMessage() == "1 of 2: 100%"
    assert record.pathname == __file__


def test_label_and_version_are_on_its_spans(telemetry):
    oh.load_hook(hook_class(event_types=["a.b"]))
    oh.fire_hook("a.b")
    attributes = telemetry.span("hook ").attributes
    assert [attributes[f"otelhooks.plugin.{key}"] for key in ("label", "version")] == [
        "test",
        "1.2",
    ]


def test_plugins_load_from_entry_points_with_their_configuration(programs):
    programs.write("Name: greeter\nVersion: 1", "site/greeter-1.dist-info/METADATA")
    entry = "[otelhooks.hooks]\ngreeter = greeter:Greeter"
    programs.write(entry, "site/greeter-1.dist-info/entry_points.txt")
    programs.write(
        f"""
        import otelhooks
        Greeter = type("Greeter", (otelhooks.BaseEventHook,), {METADATA!r})
        Greeter.on_teardown = lambda self: print(self.config["greeting"])
        """,
        "site/greeter.py",
    )
    programs.write('[plugins.greeter]\ngreeting = "bye"\n[plugins.greter]', "otelhooks.toml")
    result = programs.run("print('ran')", env={"PYTHONPATH": str(programs.folder / "site")})
    assert result.stdout == "ran\nbye\n"
    assert "plugin greter is not loaded" in result.stderr
    assert "did you mean 'greeter'" in result.stderr


@pytest.mark.parametrize("awaited", [False, True])
def test_teardown_comes_after_pending_events_each_heard_once(awaited):
    steps = []
    cls = hook_class(
        event_types=["a.b", "a.*"],
        on_triggered=lambda self, event: steps.append("event"),
        on_teardown=lambda self: steps.append("teardown"),
    )

    async def main():
        hook = oh.load_hook(cls)
        oh.fire_hook("a.b")
        await oh.aunload_hook(hook) if awaited else oh.unload_hook(hook)

    asyncio.run(main())
    assert steps == ["event", "teardown"]


def test_a_hook_may_use_any_private_name_of_its_own():
    class Hook(hook_class(event_types=["a.b"])):
        def on_setup(self):
            self._registry, self._metadata = [], {}

        def on_triggered(self, event):
            self._registry.append(event.event_name)

    hook = oh.load_hook(Hook)
    oh.fire_hook("a.b")
    oh.unload_hook(hook)
    oh.fire_hook("a.b")
    assert hook._registry == ["a.b"]
