"""Applies to a running program only the seams that time subscribers, and takes them all back."""

import sys
from functools import partial
from importlib import import_module

from otelhooks.core.faults import contained
from otelhooks.kit.subscribers import late_patches
from otelhooks.loading import catalogue
from otelhooks.loading.catalogue import Entry
from otelhooks.patching import import_hooks
from otelhooks.patching.apply_seams import patch_seam
from otelhooks.patching.engine import Patch, when_imported
from otelhooks.patching.off_switch import AGENT_EVENTS
from otelhooks.patching.seams import Integration
from otelhooks.settings import OFF_BY_DEFAULT


class TimingOnly:
    """Unlike the `Loader`, it reads no settings, and loads no guard, rule or plugin."""

    def __init__(self) -> None:
        self._integrations: dict[str, Integration] = {}
        self._patches: list[Patch] = []
        self._with_guards: list[Entry] = []
        self._is_undone = self._had_the_finder = False

    def apply(self) -> None:
        """Patch each library now, or when it is imported, as by a worker that has just forked."""
        self._had_the_finder = import_hooks.has_finder()
        late_patches.follow_telemetry(True)
        for entry in catalogue.entries():
            if entry.name in catalogue.MODEL_CLIENTS:  # They have no subscribers.
                continue
            if entry.fires in (AGENT_EVENTS, None):
                self._with_guards.append(entry)
            elif entry.name not in OFF_BY_DEFAULT:
                when_imported(entry.package, partial(self._apply, entry))

    def undo(self) -> None:
        self._is_undone = True
        import_hooks.remove_ours(keep_finder=self._had_the_finder)
        self._undo_patches()
        late_patches.follow_telemetry(False)

    def untimed(self) -> list[str]:
        """What the program has loaded that can be timed only from its start."""
        too_late = {
            seam.at_setup
            for integration in self._integrations.copy().values()
            for seam in integration.seams
            if seam.at_setup and seam.target.partition(":")[0] in sys.modules
        }
        missed = {what for ask in too_late if (what := contained(ask)())}
        loaded = {entry.name for entry in self._with_guards if entry.package in sys.modules}
        return sorted(missed | {f"the hooks of {name}" for name in loaded})

    @contained
    def _apply(self, entry: Entry) -> None:
        _finish_import(entry.package)
        integration = entry.load()
        if not isinstance(integration, Integration) or integration.name in self._integrations:
            return
        self._integrations[integration.name] = integration
        for seam in integration.seams:
            if seam.only_times and not seam.at_setup:
                _finish_import(seam.target.partition(":")[0])
                self._patches.append(patch_seam(seam, integration))
        if self._is_undone:  # By another thread, meanwhile.
            self._undo_patches()

    def _undo_patches(self) -> None:
        while self._patches:
            self._patches.pop().undo()


def _finish_import(module: str) -> None:
    """Wait if another thread is half-way through importing it, or our seam would seem missing."""
    if sys.modules.get(module) is not None:
        import_module(module)
