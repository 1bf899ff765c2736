import asyncio

import pytest

from otelhooks import HookResult, StepAbortError, add_hook, adecide, decide, set_approver


def raising(error):
    def guard(call):
        raise error

    return guard


GUARDS = {
    "deny": (lambda call: HookResult.deny("no"), "deny"),
    "false": (lambda call: False, "deny"),
    "block": (lambda call: HookResult.block(), "block"),
    "ask": (lambda call: HookResult.ask("Sure?"), "ask"),
    "abort": (raising(StepAbortError("no")), "deny"),
    "crash": (raising(ValueError()), "error"),
    "nonsense": (lambda call: "yes", "error"),
    "change": (lambda call: call.tool_input["paths"].clear(), "allow"),
    "modified_input": (lambda call: HookResult(modified_input={"paths": []}), "allow"),
}


@pytest.mark.parametrize(("guard", "outcome"), GUARDS.values(), ids=GUARDS)
def test_its_answer_is_recorded_and_has_no_effect(telemetry, guard, outcome):
    seen = []
    set_approver(seen.append)
    add_hook("before_tool", guard, dry_run=True, name="trial")
    add_hook("before_tool", lambda call: seen.append(call.tool_input))
    assert decide("before_tool", {"tool_name": "rm", "tool_input": {"paths": ["a"]}})
    assert seen == [{"paths": ["a"]}]
    span = telemetry.span("hook trial")
    assert span.outcome == outcome
    assert span.attributes["otelhooks.enforced"] is False
    assert telemetry.count("otelhooks.handler.duration", {"otelhooks.enforced": "false"}) == 1


def test_with_no_telemetry_it_says_once_for_each_tool_what_it_would_deny(warnings_logged):
    async def trial(call):
        return False

    add_hook("before_tool", trial, dry_run=True, name="trial")
    assert all(asyncio.run(adecide("before_tool", {"tool_name": name})) for name in "aab")
    would = "otelhooks: dry run: trial would deny before_tool for"
    assert warnings_logged() == [f"{would} a", f"{would} b"]
