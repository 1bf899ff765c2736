"""One hook registry, in which every event and every subscriber becomes OpenTelemetry.

The names here are the public interface. Importing them loads no SDK, exporter or wrapt.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from otelhooks.core.delivery import drain
from otelhooks.core.events import HookEvent, declare_event, resolve_hook_event
from otelhooks.core.firing import fire_hook
from otelhooks.core.payloads import HookInput, JobCompletedInput, JobInput, KanbanHookInput
from otelhooks.core.registry import HookRegistry, get_default_registry
from otelhooks.core.results import HookResult
from otelhooks.core.version import __version__
from otelhooks.styles.functions import add_hook, has_hook, remove_hook

_LAZY = {
    "wiring": ("configure", "instrument", "shutdown", "uninstrument"),
    "patching.engine": ("Patch",),
    "patching.kanban": ("patch_kanban",),
    "patching.jobs": ("patch_jobs",),
}

if _TYPE_CHECKING:
    from otelhooks.patching.engine import Patch
    from otelhooks.patching.jobs import patch_jobs
    from otelhooks.patching.kanban import patch_kanban
    from otelhooks.wiring import configure, instrument, shutdown, uninstrument
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(_import_module(f"otelhooks.{module}"), name)
        raise AttributeError(f"module 'otelhooks' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "HookEvent",
    "HookInput",
    "HookRegistry",
    "HookResult",
    "JobCompletedInput",
    "JobInput",
    "KanbanHookInput",
    "Patch",
    "__version__",
    "add_hook",
    "configure",
    "declare_event",
    "drain",
    "fire_hook",
    "get_default_registry",
    "has_hook",
    "instrument",
    "patch_jobs",
    "patch_kanban",
    "remove_hook",
    "resolve_hook_event",
    "shutdown",
    "uninstrument",
]

# A guard must hold under a plain `python app.py`, so the integrations don't wait for telemetry.
get_default_registry()._on_first_use = lambda: _import_module("otelhooks.integrations").switch_on()
