"""django-tasks-db, whose queue is a table in the program's own transactions."""

from pathlib import Path

from tests.support.jobs import endings

PROGRAMS = Path(__file__).with_name("programs")

TASKS = (PROGRAMS / "django_tasks_in_transactions.py").read_text()


def test_only_committed_tasks_are_submitted_and_each_ends_as_its_row(compare, programs, receiver):
    programs.use("queues")
    assert compare(TASKS) == "SUCCESSFUL SUCCESSFUL FAILED FAILED\n"
    assert endings(receiver) == [
        ("absent", "failed"),
        *[("mail", "completed")] * 2,
        ("unstorable", "failed"),
    ]
    submitted, ended = receiver.events("job_submitted"), receiver.events("job_completed")
    assert sorted(e.data["job_id"] for e in submitted) == sorted(e.data["job_id"] for e in ended)
    assert {event.trace_id for event in submitted} == {receiver.span("request").trace_id}
