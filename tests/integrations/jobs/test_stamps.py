"""What a job's message gets from us."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("programs") / "stored_messages.py"


@pytest.mark.parametrize("queue", ["celery", "rq", "dramatiq", "huey", "arq"])
def test_a_job_with_no_trace_is_stored_as_without_us(programs, receiver, redis, queue):
    if queue not in ("celery", "rq"):
        programs.use("queues")
    plain = programs.command(programs.interpreter, PROGRAM, queue)
    assert programs.otelhooks("run", PROGRAM, queue, env=receiver.env).stdout == plain.stdout
    assert [event.name for event in receiver.events()] == ["job_submitted"]
