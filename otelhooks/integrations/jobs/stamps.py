"""What a submitter sends along with a job, and the job that a worker makes of it.

A stamp is plain JSON, kept where the queue's own code does not look. So a worker without otelhooks
runs the job as usual, and a job without a stamp is announced all the same, in a trace of its own.
"""

import time
from collections.abc import Mapping
from typing import Any

from otelhooks.kit import Job

KEY = "otelhooks"
"""The name of the header, option or field that holds the stamp."""

UNKNOWN = "unknown"
"""The name of a job whose record is gone, or can't be read."""

Stamp = Mapping[str, Any]


def stamp(carrier: Mapping[str, str], delay: float = 0) -> Stamp:
    """The submitter's trace, and the time at which the wait begins."""
    return {"carrier": dict(carrier), "at": time.time() + delay}


def received(
    name: str,
    source: str,
    job_id: object,
    sent: Stamp | None,
    due: float | None = None,
    **details: Any,
) -> Job:
    """One attempt at a job that was submitted elsewhere. Time before it was `due` is no wait."""
    sent = sent or {}
    ready = max(filter(None, (sent.get("at"), due)), default=None)
    job = Job(name, source, carrier=sent.get("carrier"), submitted_at=ready, **details)
    job.submitted(job_id, announce=False)
    return job
