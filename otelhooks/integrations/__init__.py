"""One module for each third-party library, loaded only when that library is imported."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module

from otelhooks.core.faults import contained
from otelhooks.core.rules import JobsRule, KanbanRule, Rule
from otelhooks.patching.engine import Patch, when_imported
from otelhooks.settings import Settings, load

LIBRARIES = {
    "praisonai": ("praisonaiagents", "praisonai_bot", "praisonai"),
}
"""Each integration, and the packages whose import switches it on."""

_installed: dict[str, list[Patch]] = {}
_awaited: set[str] = set()
_ruled: dict[Rule, Patch] = {}
_settings = Settings()


@contained
def switch_on(settings: Settings | None = None) -> None:
    """Apply the integrations and the settings' rules. Calling it again applies only what is new."""
    global _settings
    if settings is None and _awaited:
        return
    _settings = settings or load(strict=False)
    for name, packages in LIBRARIES.items():
        if _settings.disables(name):
            for patch in _installed.pop(name, ()):
                patch.undo()
        for package in packages:
            when_imported(package, partial(_install, name))
        _awaited.add(name)
    for rule in (*_settings.kanban, *_settings.jobs):
        if rule not in _ruled:
            _ruled[rule] = _apply(rule)


def notes() -> Iterator[str]:
    """For the summary: the user's rules that had no effect."""
    for patch in _ruled.values():
        if patch.status != "applied":
            yield f"The rule for {patch.target} never applied: {patch.reason}"


@contained
def _install(name: str) -> None:
    if name not in _installed and not _settings.disables(name):
        _installed[name] = []
        seams = import_module(f"{__name__}.{name}").SEAMS
        _installed[name] = [Patch(name, target, apply) for target, apply in seams]


def _apply(rule: Rule) -> Patch:
    from otelhooks.patching import jobs, kanban

    if isinstance(rule, JobsRule):
        return jobs.apply(rule)
    assert isinstance(rule, KanbanRule)
    return kanban.apply(rule)
