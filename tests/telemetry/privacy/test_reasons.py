"""A reason that a model gets as a tool's result is content."""

import pytest

from otelhooks import HookDenied, HookResult, add_hook, tool
from otelhooks.kit import LibraryEvent, Private, Subscribers, Verdict
from tests.support.memory import Memory

RULE = "Not on Sundays"


@tool
def lookup(name):
    return name


def reasons(telemetry):
    records = [*telemetry.spans(), *telemetry.events()]
    return {each.attributes.get("otelhooks.reason") for each in records} - {None}


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("event", ["before_tool", "after_tool"])
@pytest.mark.parametrize(
    ("guard", "reason", "is_exported"),
    [
        (lambda call: HookResult.deny("Not today"), "Not today", True),
        (lambda call: HookResult("deny", RULE), RULE, True),
        (lambda call: False, "Denied by a hook", True),
        (lambda call: HookResult.deny(f"Not {call.tool_input['name']}"), "Not Ann", False),
    ],
)
def test_a_tools_denial_is_exported_only_if_it_is_fixed_text(
    telemetry, event, guard, reason, is_exported, dry_run
):
    add_hook(event, guard, dry_run=dry_run)
    try:
        lookup("".join(["A", "nn"]))
    except HookDenied as denial:
        assert repr(denial.reason) == repr(reason)
    assert reasons(telemetry) == ({reason} if is_exported else set())


@pytest.mark.parametrize(
    ("reason", "opened", "exported"),
    [("Ann", [], set()), (Private("Ann", "a name"), [], {"a name"}), ("Ann", ["reason"], {"Ann"})],
)
def test_a_librarys_refusal_is_content(reason, opened, exported):
    telemetry = Memory().instrument(capture_fields=opened)

    def judge(*_):
        return Verdict("deny", reason)

    Subscribers("library").timed("guardrail", lambda: None, judge)()
    Subscribers("library").timed(
        event := LibraryEvent("guardrail", "library"), lambda: None, judge
    )()
    assert reasons(telemetry) == exported
    assert "Ann" not in repr(event.denials)
