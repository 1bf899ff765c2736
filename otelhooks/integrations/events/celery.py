"""Celery's signals. They are part of the integration for its jobs."""

from otelhooks.kit import Receivers

SEAMS = [
    Receivers(
        "celery.utils.dispatch.signal:Signal",
        listed_by="_live_receivers",
        called_by=["send", "send_robust"],
        event="self.name",
        held_as="retry_fun",  # `connect(retry=True)` wraps the user's function in a closure.
    )
]
