"""Which service and process the telemetry comes from."""

import os
import sys
import uuid
from pathlib import Path
from typing import NamedTuple, Self

from opentelemetry.sdk import resources
from opentelemetry.sdk.resources import Resource

from otelhooks.runtime.sdk import detectors
from otelhooks.telemetry.privacy import anonymity

_INSTANCE = "service.instance.id"


class Identity(NamedTuple):
    """The resource of one process's spans and logs, and that of its metrics."""

    resource: Resource
    for_metrics: Resource
    """Has an instance id that no other process shares, or they would overwrite our series."""
    given_id: object

    @classmethod
    def of_this_process(
        cls, is_top: bool, is_anonymous: bool, from_file: tuple[Resource, Resource] | None
    ) -> Self:
        """The top process gets the user's `service.instance.id`, and its children add a suffix."""
        whole, written = from_file or _from_variables()
        service, typed = _named(whole), written.attributes
        if is_anonymous:  # A detector may have found the process's owner, command line or host.
            found = service.attributes.items()
            kept = {k: v for k, v in found if k in typed or anonymity.RESOURCE.fullmatch(k)}
            service = Resource(kept, service.schema_url)
        given = typed.get(_INSTANCE)
        own = service.merge(_process(str(given) if given and is_top else _new_id(given)))
        return cls(own, own, given)

    def for_forked_child(self, is_short_lived: bool) -> Self:
        """A forked child's identity. A short-lived child's spans and logs keep the parent's id."""
        own = self.resource.merge(_process(_new_id(self.given_id)))
        shared = own.merge(_process(str(self.resource.attributes[_INSTANCE])))
        return type(self)(shared if is_short_lived else own, own, self.given_id)


def _new_id(given: object) -> str:
    return f"{given}-{os.urandom(4).hex()}" if given else str(uuid.uuid4())


def _process(instance: str) -> Resource:
    return Resource({"process.pid": os.getpid(), _INSTANCE: instance})


def _from_variables() -> tuple[Resource, Resource]:
    with detectors.in_this_thread():
        return Resource.create(), resources.OTELResourceDetector().detect()


def _named(resource: Resource) -> Resource:
    is_unnamed = str(resource.attributes.get("service.name")).startswith("unknown_service")
    if is_unnamed and (name := _program_name()):
        return resource.merge(Resource({"service.name": name}))
    return resource


def _program_name() -> str:
    script = sys.argv[0] if sys.argv else ""
    module = getattr(sys.modules.get("__main__"), "__spec__", None)
    is_under_run = "otelhooks_start" in sys.modules
    if script == "-m":  # Python has yet to find the module.
        return next((word for word in sys.orig_argv[1:] if not word.startswith("-")), "")
    if module is not None and "." in module.name and (is_under_run or module.name.endswith("__")):
        return str(module.name).removesuffix(".__main__")
    name = Path(script).name.removesuffix(".py")
    return "" if name.startswith("-") else name
