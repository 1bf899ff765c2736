import asyncio
import json
import re

import pytest

import otelhooks
from otelhooks import add_hook, kit, operation
from otelhooks.kit import Job, LibraryCall, LibraryEvent, Subscribers, Verdict, after, field
from tests.support.programs import ROOT


def test_after_waits_for_an_async_function_and_skips_one_that_raises():
    log = []

    async def divide(by):
        log.append("ran")
        return 1 / by

    wrapper = after(lambda _, by: log.append(f"after {by}"))
    assert asyncio.run(wrapper(divide, None, (2,), {})) == 0.5
    with pytest.raises(ZeroDivisionError):
        asyncio.run(wrapper(divide, None, (0,), {}))
    assert log == ["ran", "after 2", "ran"]


def test_a_call_that_cannot_be_read_goes_ahead_and_is_loud(internal_errors, warnings_logged):
    class Call(LibraryCall):
        kind, source = "tool", "library"

        def fields(self):
            return {"tool_name": self.arguments["absent"]}

    add_hook("before_tool", lambda _: False)
    assert Call.sync(lambda: "ran", None, (), {}) == "ran"
    assert isinstance(internal_errors.pop(), KeyError)
    assert "no hook was asked" in warnings_logged()[-1]


@pytest.mark.parametrize(
    ("given", "name"),
    [("userCreated", "lib.userCreated"), ("a.B", "a.B"), ("completion", "after_llm"), (7, "lib.7")],
)
def test_an_events_name(given, name):
    assert LibraryEvent(given, "lib").name == name


@pytest.mark.parametrize("enforced", [True, False])
def test_a_judge_turns_a_librarys_no_into_a_denial(telemetry, enforced):
    event = LibraryEvent("saving", "lib")
    refuse = Subscribers("lib").timed(
        event, lambda: "no", lambda said, _: Verdict("deny", said), enforced=enforced
    )
    assert refuse() == "no"
    span, (denial,) = telemetry.span("hook "), event.denials
    assert (span.outcome, span.attributes.get("otelhooks.enforced", True)) == ("deny", enforced)
    assert (denial.reason, f"hook {denial.by}") == ("no", span.name)


def test_with_telemetry_off_the_library_calls_its_own_function():
    assert Subscribers("lib").timed(LibraryEvent("saving", "lib"), print) is print


def test_a_wrong_ending_is_named(internal_errors):
    Job.new("backup", "lib").end("success")
    assert "not as 'success'" in str(internal_errors.pop())


def test_a_stamp_takes_a_jobs_trace_and_its_wait_to_a_worker(telemetry):
    waits = []
    add_hook("job_started", lambda event: waits.append(event.wait_ms))
    with operation("step", step_name="submit"):
        stamp = json.dumps(Job.new("backup", "lib").stamp(delay=-60))
    Job.received("backup", "lib", "job-1", json.loads(stamp)).attempt(lambda: None)
    assert telemetry.span("job ").trace_id == telemetry.span("step ").trace_id
    assert waits[0] >= 60_000


@pytest.mark.parametrize(
    ("names", "value"), [("status", "done"), (["state", "status"], "done"), ("owner.name", "ada")]
)
def test_field_takes_one_name_or_several(names, value):
    assert field({"status": "done", "owner": {"name": "ada"}}, names) == value


ONLY_FOR_THE_KIT = {
    *("perform", "aperform", "around_block", "answer_with"),
    *("holds_stream", "failed_attempt", "saw_request"),
    "only_times",
}
"""What the kit's classes and the wire call on each other. An integration has no use for these."""


def test_the_manual_has_every_public_member_of_the_kits_classes():
    page = "".join(each.read_text() for each in ROOT.glob("docs/reference/kit*.md"))
    code = set(re.findall(r"\w+", " ".join(re.findall("`([^`\n]+)`", page))))
    only_in_the_kit = set(kit.__all__) - set(otelhooks.__all__)
    classes = [each for name in only_in_the_kit if isinstance(each := getattr(kit, name), type)]
    bases = {base for cls in classes for base in cls.__mro__ if "otelhooks" in base.__module__}
    members = {name for base in bases for name in vars(base) if not name.startswith("_")}
    assert "fields" in members
    assert members - code == ONLY_FOR_THE_KIT
