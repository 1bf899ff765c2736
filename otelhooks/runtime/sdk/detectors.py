"""Runs the SDK's resource detectors without the pool of threads that it would start for them.

No pool can start once the main thread has ended, which may be before the first event. Under gevent
it would let the program run while we are half set up.
"""

from typing import Any

from otelhooks.core.blocks import Steps, block
from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through


@block
def in_this_thread() -> Steps[None]:
    """In this block `Resource.create` starts no threads. Importing the logs SDK calls it too."""
    from opentelemetry.sdk import resources

    pooled = resources.get_aggregated_resources

    def one_by_one(detectors: Any, initial_resource: Any = None, timeout: int = 0) -> Any:
        resource = initial_resource or resources.Resource.create()
        for detector in detectors:
            try:
                resource = resource.merge(detector.detect())
            except Exception as error:
                let_through(error)
                name = type(detector).__name__
                warn_once(name, "otelhooks: the resource detector %s failed: %r", name, error)
        return resource

    resources.get_aggregated_resources = one_by_one
    yield
    resources.get_aggregated_resources = pooled
