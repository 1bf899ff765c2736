from dataclasses import dataclass, field

import pytest

from otelhooks import (
    HookEvent,
    HookInput,
    JobCompletedInput,
    KanbanHookInput,
    add_hook,
    declare_event,
    fire_hook,
    resolve_hook_event,
)

SPELLINGS = [HookEvent.KANBAN_TASK_MOVED, "kanban_task_moved", "KANBAN_TASK_MOVED"]


@pytest.mark.parametrize("fired", SPELLINGS)
@pytest.mark.parametrize("subscribed", SPELLINGS)
def test_three_spellings_are_one_event(subscribed, fired):
    seen = []
    add_hook(subscribed, seen.append)
    fire_hook(fired)
    assert [event.event_name for event in seen] == ["kanban_task_moved"]
    assert resolve_hook_event(fired) is HookEvent.KANBAN_TASK_MOVED


@pytest.mark.parametrize("event", ["nope", "deploy.finished", None, 7, []])
def test_only_built_in_events_resolve(event):
    assert resolve_hook_event(event) is None


def test_subscribing_to_a_typo_suggests_the_event():
    with pytest.raises(ValueError, match="did you mean 'kanban_task_moved'"):
        add_hook("kanban_task_move", print)


def test_a_near_miss_of_a_declared_dotted_name_warns(warnings_logged):
    declare_event("invoice.approved")
    add_hook("invoice.aproved", print)
    assert "did you mean 'invoice.approved'" in warnings_logged()[0]


def test_keys_fill_fields_and_the_rest_is_extra(heard):
    fire_hook("kanban_task_moved", {"task_id": "t", "to_status": "done", "why": "shipped"})
    fire_hook("job_completed", {"job_id": "j", "result": 3})
    moved, completed = heard
    assert type(moved) is KanbanHookInput
    assert moved.task_id == "t"
    assert moved.to_status == "done"
    assert moved.extra == {"why": "shipped"}
    assert moved.to_dict().items() >= {"why": "shipped", "board": "default"}.items()
    assert type(completed) is JobCompletedInput
    assert completed.result == 3


def test_a_declared_event_has_its_own_payload_class(heard):
    @dataclass
    class Refund(HookInput):
        amount: int = 0
        tags: list = field(default_factory=list)

    declare_event("refund_issued", Refund)
    fire_hook("REFUND_ISSUED", {"amount": 5})
    assert type(heard[0]) is Refund
    assert heard[0].amount == 5
    assert heard[0].tags == []


def test_fields_that_nobody_reads_are_never_made(heard, tmp_path, monkeypatch):
    fire_hook("a.b")
    assert "cwd" not in vars(heard[0])
    monkeypatch.chdir(tmp_path)
    assert heard[0].cwd == str(tmp_path)
    assert float(heard[0].timestamp) > 1.7e9


@pytest.mark.parametrize("name", ["", "two words", "star*", "kanban_task_moved"])
def test_a_name_that_cannot_be_declared_is_refused(name):
    with pytest.raises(ValueError, match="event"):
        declare_event(name)
