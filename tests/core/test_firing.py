import asyncio
import threading

import pytest

from otelhooks import HookResult, add_hook, fire_hook, has_hook, remove_hook


def test_lower_priority_runs_first_then_registration_order_then_observers():
    order = []
    add_hook("a.b", lambda _: order.append("observer"), priority=1, observe=True)
    add_hook("a.*", lambda _: order.append("pattern"))
    add_hook("a.b", lambda _: order.append("exact"))
    add_hook("*", lambda _: order.append("early"), priority=5)
    fire_hook("a.b")
    assert order == ["early", "pattern", "exact", "observer"]


@pytest.mark.parametrize(
    ("data", "target", "runs"),
    [
        ({"tool_name": "write_file"}, None, True),
        ({"tool_name": "rewrite"}, None, False),
        ({"tool_name": "read"}, "write", True),
        ({}, None, True),
    ],
)
def test_a_matcher_is_matched_at_the_start_of_the_target(data, target, runs):
    add_hook("a.b", lambda _: None, matcher="write")
    assert bool(fire_hook("a.b", data, target=target)) is runs


def test_registries_are_isolated(registry):
    hook_id = add_hook("a.b", lambda _: False, registry=registry)
    assert has_hook("a.b") is False
    assert has_hook("a.b", registry=registry) is True
    assert fire_hook("a.b") == []
    assert fire_hook("a.b", registry=registry)[0].is_denied()
    assert [hook["id"] for hook in registry.list_hooks()["a.b"]] == [hook_id]
    assert [remove_hook(hook_id, registry=registry) for _ in "12"] == [True, False]


def test_the_decorator_returns_the_function():
    assert add_hook("a.b")(len) is len


@pytest.mark.parametrize(("event", "data"), [("nope", {}), (None, {}), ([], {}), ("a.b", [1])])
def test_bad_input_fires_nothing_and_warns_once(event, data, heard, warnings_logged):
    assert [fire_hook(event, data), fire_hook(event, data)] == [[], []]
    assert heard == []
    assert len(warnings_logged()) == 1


def test_a_raising_subscriber_adds_no_result_and_is_logged_once(warnings_logged):
    add_hook("a.b", lambda _: 1 / 0)
    add_hook("a.b", lambda _: HookResult.allow("fine"))
    for _ in range(2):
        assert [result.reason for result in fire_hook("a.b")] == ["fine"]
    assert len(warnings_logged()) == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, asyncio.CancelledError])
def test_interruptions_pass_through(error):
    @add_hook("a.b")
    def interrupted(_):
        raise error

    with pytest.raises(error):
        fire_hook("a.b")


def test_without_a_loop_async_subscribers_have_run_on_this_thread():
    threads = []

    @add_hook("a.b")
    async def subscriber(_):
        await asyncio.sleep(0)
        threads.append(threading.current_thread())

    fire_hook("a.b")
    assert threads == [threading.current_thread()]


def test_the_threads_own_idle_loop_is_left_in_place():
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    add_hook("a.b", lambda _: asyncio.sleep(0))
    fire_hook("a.b")
    assert asyncio.get_event_loop() is loop
    asyncio.set_event_loop(None)
    loop.close()


def test_timeout_cancels_an_async_subscriber_and_is_refused_for_a_sync_one():
    @add_hook("a.b", timeout=0.01)
    async def hangs(_):
        await asyncio.Event().wait()

    assert fire_hook("a.b") == []
    with pytest.raises(ValueError, match="async"):
        add_hook("a.b", print, timeout=1)


def test_an_observer_cannot_change_what_others_see(heard):
    tags = ["one"]
    add_hook("a.b", lambda event: event.extra["tags"].append("two"), priority=1, observe=True)
    fire_hook("a.b", {"tags": tags})
    assert tags == heard[0].extra["tags"] == ["one"]


def test_a_subscriber_that_fires_its_own_event_is_stopped(telemetry, heard):
    add_hook("a.b", lambda _: fire_hook("a.b"))
    fire_hook("a.b")
    assert len(heard) == 17
    assert telemetry.dropped() == {("event", "too_deep"): 1}


def test_a_loop_that_branches_is_stopped_too(heard):
    for _ in range(10):
        add_hook("a.b", lambda _: fire_hook("a.b"))
    fire_hook("a.b")
    assert len(heard) <= 2005


def test_a_subscriber_may_fire_any_number_of_events_that_do_not_loop(heard):
    add_hook("import.asked", lambda _: fire_hook("import.started"))
    add_hook("import.started", lambda _: [fire_hook("import.row") for _ in range(5000)])
    fire_hook("import.asked")
    assert len(heard) == 5002


def test_changing_one_result_cannot_change_later_ones():
    add_hook("a.b", lambda event: None)
    with pytest.raises(AttributeError, match="copy it"):
        fire_hook("a.b")[0].decision = "deny"
    assert fire_hook("a.b") == [HookResult.allow()]
