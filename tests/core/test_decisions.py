import asyncio
import threading

import anyio
import pytest

from otelhooks import HookResult, add_hook, adecide, decide, drain, fire_hook, set_approver


@pytest.fixture(params=["decide", "adecide"])
def ask(request):
    return decide if request.param == "decide" else lambda *a: asyncio.run(adecide(*a))


@pytest.mark.parametrize(
    ("answer", "decision", "later_hooks_run"),
    [
        (None, "allow", True),
        (True, "allow", True),
        (False, "deny", False),
        (HookResult.deny("no"), "deny", False),
        (HookResult.block(), "block", False),
        (HookResult.ask("may I?"), "deny", True),
        ("a string", "deny", False),
    ],
)
def test_an_answer_sets_the_decision_and_whether_later_hooks_run(
    ask, answer, decision, later_hooks_run, heard
):
    later = []
    add_hook("a.b", lambda _: answer, name="first")
    add_hook("a.b", later.append)
    result = ask("a.b")
    assert result.decision == decision
    assert bool(result) == (decision == "allow")
    assert result.by == (None if result else "first")
    assert bool(later) == later_hooks_run
    assert len(heard) == 1


@pytest.mark.parametrize("fail_open", [False, True])
def test_a_crash_or_time_out_denies_unless_it_fails_open(ask, fail_open):
    async def hang(_):
        await asyncio.Event().wait()

    add_hook("a.crash", lambda _: {}["a secret"], fail_open=fail_open)
    add_hook("a.hang", hang, timeout=0.001, fail_open=fail_open)
    crash, hung = ask("a.crash"), ask("a.hang")
    assert bool(crash) == fail_open
    assert bool(hung) == fail_open
    if not fail_open:
        assert isinstance(crash.error, KeyError) and isinstance(hung.error, TimeoutError)
        assert "secret" not in crash.reason


@pytest.mark.parametrize(
    ("answer", "allowed"),
    [(True, True), (HookResult.allow(), True), (False, False), (None, False), ("no", False)],
)
def test_the_approver_must_say_yes_to_every_ask(ask, answer, allowed):
    asked = []

    async def approver(question):
        asked.append(question.reason)
        return question.reason == "one?" or answer

    add_hook("a.b", lambda _: HookResult.ask("one?"))
    add_hook("a.b", lambda _: HookResult.ask("two?"))
    set_approver(approver)
    decision = ask("a.b")
    assert bool(decision) == allowed
    assert asked == ["one?", "two?"]
    assert decision.by.endswith("approver")


def test_a_later_denial_wins_and_nobody_is_asked(ask):
    add_hook("a.b", lambda _: HookResult.ask("may I?"))
    add_hook("a.b", lambda _: HookResult.deny("never"))
    set_approver(lambda _: pytest.fail("asked"))
    assert ask("a.b").reason == "never"


def test_an_approver_that_crashes_denies(ask):
    add_hook("a.b", lambda _: HookResult.ask("may I?"))
    set_approver(lambda _: 1 / 0)
    assert isinstance(ask("a.b").error, ZeroDivisionError)


@pytest.mark.filterwarnings("error")
def test_sync_decide_on_a_loop_denies_for_an_async_hook_and_still_tells_observers():
    heard = []

    async def note(event):
        heard.append(event.event_name)

    async def main():
        decision = decide("a.b")
        await drain()
        return decision

    add_hook("a.b", note, fail_open=True)
    add_hook("a.b", note, observe=True)
    add_hook("a.b", lambda event: note(event), observe=True)
    decision = asyncio.run(main())
    assert not decision
    assert "adecide" in decision.reason
    assert heard == ["a.b"] * 2


def test_modified_input_sets_a_tools_arguments_without_touching_the_callers(ask):
    add_hook("before_tool", lambda _: HookResult(modified_input={"cwd": "/safe"}))
    arguments = {"command": "ls"}
    changed = ask("before_tool", {"arguments": arguments}).data.tool_input
    assert changed == {"command": "ls", "cwd": "/safe"}
    assert arguments == {"command": "ls"}


def test_a_typo_raises_and_runaway_nesting_denies():
    with pytest.raises(ValueError, match="did you mean 'before_tool'"):
        decide("befor_tool")
    add_hook("a.b", lambda _: bool(decide("a.b")))
    assert not decide("a.b")


def test_the_trace_says_who_denied_what_and_why(ask, telemetry):
    add_hook("before_tool", lambda _: HookResult.deny("too risky"), name="policy")
    ask("agent.tool_call", {"tool_name": "rm", "arguments": {"path": "private"}})
    event = telemetry.event("before_tool")
    said = [event.attributes[f"otelhooks.{key}"] for key in ("decision", "decided_by", "reason")]
    assert said == ["deny", "policy", "too risky"]
    assert event.data["tool_name"] == "rm"
    assert not telemetry.span("hook policy").failed
    assert b"private" not in telemetry.raw()


def test_a_guard_under_fire_hook_is_told_that_it_guards_nothing(warnings_logged):
    add_hook("before_tool", lambda call: setattr(call, "cancel", True))
    fire_hook("before_tool")
    assert "the denial is ignored" in warnings_logged()[0]


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_the_loop_goes_on_while_a_sync_approver_waits(loop):
    asked, answered = threading.Event(), threading.Event()
    add_hook("before_tool", lambda _: HookResult.ask("Refund?"))
    set_approver(lambda _: asked.set() or answered.wait(60))

    async def approve():
        await anyio.to_thread.run_sync(asked.wait)
        answered.set()

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(approve)
            return await adecide("before_tool")

    assert anyio.run(main, backend=loop).decision == "allow"


def test_an_approver_that_never_answers_does_not_keep_the_process_alive(programs):
    source = """
        import asyncio, threading
        from otelhooks import HookResult, add_hook, adecide, set_approver

        add_hook("before_tool", lambda _: HookResult.ask("Refund?"))
        set_approver(lambda _: threading.Event().wait())
        try:
            asyncio.run(asyncio.wait_for(adecide("before_tool"), 0.01))
        except TimeoutError:
            print("gave up")
    """
    assert programs.python(source).stdout == "gave up\n"
