"""Where the built-in queues keep a job's stamp, which carries its trace to the worker.

A job with no trace gets no stamp, so its message is what it would be without us. Each queue keeps
the stamp where its own code does not look. So a worker without otelhooks runs the job as usual, and
a job without a stamp is announced all the same, in a trace of its own.
"""

from otelhooks.kit import Job, Stamp, current_carrier

KEY = "otelhooks"
"""The name of the header, option or field that holds the stamp."""

UNKNOWN = "unknown"
"""The name of a job whose record is gone, or can't be read."""


def stamp_of(job: Job, delay: float = 0) -> Stamp | None:
    """None if there is no trace to carry. A retry without one joins that of the failed attempt."""
    carrier = job.carrier or current_carrier()
    return {**job.stamp(delay), "carrier": dict(carrier)} if carrier else None
