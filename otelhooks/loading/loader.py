"""Applies each integration when its library is imported, and what the settings name at once."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from otelhooks.core.faults import contained, warn, warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.registry import default
from otelhooks.kit.requests import watching
from otelhooks.kit.subscribers import late_patches
from otelhooks.loading import blind_spots, catalogue
from otelhooks.loading.catalogue import Entry
from otelhooks.operations import current
from otelhooks.patching.apply_seams import patch_seam
from otelhooks.patching.engine import Patch, when_imported
from otelhooks.patching.off_switch import AGENT_EVENTS, Events, off_switch
from otelhooks.patching.seams import Integration
from otelhooks.rules import BusRule, JobsRule, KanbanRule, Rule
from otelhooks.runtime.process.changes import THREAD_STARTS
from otelhooks.settings import Settings, load


class Unusable(Exception):
    """An entry does not lead to an integration that can be applied. The message says why."""


class Applied(NamedTuple):
    """An integration that is in effect, with a patch for each of its seams that is in place."""

    entry: Entry
    integration: Integration
    patches: dict[int, Patch]
    """By the seam's position."""


class Loader:
    """Keeps what has been applied in this process, so that asking again adds only what is new."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.applied: dict[str, Applied] = {}
        self.rules: dict[Rule, Patch] = {}
        self.plugins: dict[str, str | None] = {}
        """Each plugin that the settings name, and why it is not loaded."""
        self._http: Applied | None = None
        self._has_telemetry = False
        self._hooks: set[str] = set()
        self._settings = Settings()

    @contained
    def switch_on(
        self, settings: Settings | None = None, load_plugins: bool = True, load_hooks: bool = True
    ) -> None:
        """Apply the settings. If none are given, read them, but only on the first call."""
        if settings is None and self.entries:
            return
        self._settings = settings = settings or load(strict=False)
        self.entries = self.entries or catalogue.entries()
        for name, (entry, integration, _) in list(self.applied.items()):
            if self.is_disabled(entry, integration):
                self._undo(name)
        off_switch.look_again()
        for entry in list(self.entries):
            _when_needed_and_imported(entry.fires, entry.package, partial(self._apply, entry))
        for package, framework in blind_spots.uncovered(self.entries).items():
            warn_at_exit = partial(blind_spots.warn_at_exit, framework)
            _when_needed_and_imported(AGENT_EVENTS, package, warn_at_exit)
        self._warn_of_misspelt_disables()
        self.follow_guards()
        for rule in settings.all_rules():
            if rule not in self.rules:
                self.rules[rule] = _patch_by(rule)
        for name, config in settings.plugins if load_plugins else ():
            if name not in self.plugins:
                self._load_plugin(name, config)
        for hooks in settings.hooks if load_hooks else ():
            self.load_hooks(hooks)

    @contained
    def follow_telemetry(self, is_on: bool) -> None:
        """Add or remove the seams that only time subscribers, as telemetry goes on or off."""
        self._has_telemetry = is_on
        late_patches.follow_telemetry(is_on)
        for applied in list(self.applied.values()):
            self._patch(applied)

    def follow_guards(self) -> None:
        """Wrap the HTTP clients once there is a guard, since any library may send through them."""
        is_guarded = any(map(default.table.guards, ("before_llm", "after_llm", "before_tool")))
        if is_guarded and not self.is_disabled(catalogue.HTTP):
            self.watch_requests()

    @contained
    def watch_requests(self) -> None:
        """Apply `http`, even if it is disabled, since the enabled model clients depend on it."""
        if not watching.requests.is_on:
            integration = self.integration_of(catalogue.HTTP)
            self._http = self._http or Applied(catalogue.HTTP, integration, {})
            self._patch(self._http)
            watching.requests.is_on = True

    def apply_now(self, package: str) -> None:
        """Apply the integration for `package`, whether or not we know of a subscriber."""
        for entry in self.entries:
            if entry.package == package:
                self._apply(entry)

    def load_hooks(self, hooks: str) -> None:
        """Import a module of subscribers, once. Raises `NotLoaded`, which ends the program."""
        from otelhooks.loading import hook_modules

        if hooks not in self._hooks:
            self._hooks.add(hooks)  # Before the import, as the module may call `configure`.
            hook_modules.load(hooks)

    def carry_operations_into_threads(self) -> None:
        self.switch_on()
        self.entries.append(catalogue.THREADS)
        off_switch.when_needed(catalogue.THREADS.fires, self._patch_threads)

    def _patch_threads(self) -> None:
        self._apply(catalogue.THREADS)
        if not THREAD_STARTS.is_made:
            THREAD_STARTS.undone_by(self._leave_threads_until_the_next_operation)

    def is_disabled(self, entry: Entry, integration: Integration | None = None) -> bool:
        """Whether the settings switch it off, by the integration's name or by any entry's."""
        names = [entry.name]
        if integration is not None:
            entries = (each for each in self.entries if each.package in integration.packages)
            names += [integration.name, *(each.name for each in entries)]
        return self._settings.leaves_off(entry.name) or any(map(self._settings.disables, names))

    def integration_of(self, entry: Entry) -> Integration:
        """Import the entry's integration, and check it. Raises `Unusable`."""
        if not all(part.isidentifier() for part in entry.package.split(".")):
            raise Unusable("its entry point must have the name by which the library is imported")
        try:
            found = entry.load()
        except Exception as error:
            let_through(error)
            raise Unusable(f"loading it raised {error!r}") from error
        if not isinstance(found, Integration):
            raise Unusable(f"its entry point is a {type(found).__name__}, not an Integration")
        if entry.package not in found.packages:
            raise Unusable(
                f"its entry point is named {entry.package}, which is not in its packages"
            )
        if found.name in self.applied and self.applied[found.name].integration is not found:
            raise Unusable(f"another integration is named {found.name} too")
        return found

    @contained
    def _apply(self, entry: Entry) -> None:
        if self.is_disabled(entry):
            return
        try:
            integration = self.integration_of(entry)
        except Unusable as why:
            message = "otelhooks: the integration for %s is not applied: %s"
            warn_once(("integration", entry.package), message, entry.package, why)
            return
        if integration.name not in self.applied and not self.is_disabled(entry, integration):
            # Noted first: patching may import another of its packages, and so come back here.
            applied = self.applied[integration.name] = Applied(entry, integration, {})
            self._patch(applied)
            if entry.name in catalogue.SEND_BY_HTTP:
                self.watch_requests()

    def _patch(self, applied: Applied) -> None:
        for at, seam in enumerate(applied.integration.seams):
            is_wanted = self._has_telemetry or not seam.only_times
            if is_wanted and at not in applied.patches:
                applied.patches[at] = patch_seam(seam, applied.integration)
            elif not is_wanted and at in applied.patches:
                applied.patches.pop(at).undo()

    def _undo(self, name: str) -> None:
        for patch in self.applied.pop(name).patches.values() if name in self.applied else ():
            patch.undo()

    def _leave_threads_until_the_next_operation(self) -> None:
        self.entries = [entry for entry in self.entries if entry is not catalogue.THREADS]
        self._undo(catalogue.THREADS.name)
        current.before_first_operation.append(self.carry_operations_into_threads)

    def _warn_of_misspelt_disables(self) -> None:
        """Warn only of near misses, since `disable` also takes events and subscribers."""
        names = [entry.name for entry in self.entries]
        for word in self._settings.disable:
            near = get_close_matches(word.lower(), names, n=1, cutoff=0.8)
            if near and "." not in word and not self._settings.disables(near[0]):
                warn_once(word, "otelhooks: disable has %r; did you mean %r?", word, near[0])

    def _load_plugin(self, name: str, config: Mapping[str, Any]) -> None:
        from otelhooks.loading import plugins

        self.plugins[name] = None
        if why := plugins.load(name, config):
            self.plugins[name] = why
            warn("otelhooks: the plugin %s is not loaded: %s", name, why)


def _when_needed_and_imported(events: Events, package: str, then: Callable[[], object]) -> None:
    off_switch.when_needed(events, partial(when_imported, package, then))


def _patch_by(rule: Rule) -> Patch:
    from otelhooks.boards import patch as kanban
    from otelhooks.buses import patch as bus
    from otelhooks.jobs import patch as jobs

    if isinstance(rule, BusRule):
        return bus.apply(rule)
    if isinstance(rule, JobsRule):
        return jobs.apply(rule)
    assert isinstance(rule, KanbanRule)
    return kanban.apply(rule)


loader = Loader()
"""There is one for the whole process, since patches affect the whole process."""
watching.requests.apply = loader.watch_requests
