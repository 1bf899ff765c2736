"""Which service and process the telemetry comes from."""

import os
import sys
import uuid
from pathlib import Path
from typing import Any

from opentelemetry.sdk.resources import Resource


def service() -> Resource:
    resource = Resource.create()
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        # Under -m, argv[0] is not filled in yet when we start.
        words = [word for word in sys.orig_argv[1:] if not word.startswith("-")]
        script = sys.argv[0] if sys.argv and sys.argv[0] != "-m" else next(iter(words), "")
        name = Path(script).name.removesuffix(".py")
        if name and not name.startswith("-"):
            return resource.merge(Resource({"service.name": name}))
    return resource


def this_process(forked: bool) -> Resource:
    """Without an instance id of its own, each process would overwrite the others' metrics."""
    attributes: dict[str, Any] = {"process.pid": os.getpid()}
    if forked or "service.instance.id" not in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", ""):
        attributes["service.instance.id"] = str(uuid.uuid4())
    return Resource(attributes)
