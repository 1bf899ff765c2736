"""One module for each third-party library, loaded only when that library is imported."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from typing import Any

from otelhooks.core.faults import contained, logger, warn_once
from otelhooks.patching.engine import Patch, when_imported
from otelhooks.rules import JobsRule, KanbanRule, Rule
from otelhooks.settings import Settings, load

LIBRARIES = {
    "praisonai": ("praisonaiagents", "praisonai_bot", "praisonai"),
    "selectools": ("selectools",),
    "amrita": ("amrita_sense",),
    "hermes": ("hermes_cli",),
    "apscheduler": ("apscheduler",),
    "rq": ("rq",),
    "celery": ("celery",),
}
"""Each integration, and the packages whose import switches it on."""

_MODULES = {"threads": "otelhooks.patching.threads"} | {
    path.partition(".")[2]: f"otelhooks.integrations.{path}"
    for path in (
        *("agents.praisonai", "agents.selectools", "agents.amrita", "boards.hermes"),
        *("jobs.apscheduler", "jobs.rq", "jobs.celery"),
    )
}

installed: dict[str, list[Patch]] = {}
_awaited: set[str] = set()
ruled: dict[Rule, Patch] = {}
plugins_loaded: dict[str, str | None] = {}
"""Each plugin that the settings name, and why it is not loaded."""
_settings = Settings()


@contained
def switch_on(settings: Settings | None = None, load_plugins: bool = True) -> None:
    """Apply the integrations and the settings' rules. Calling it again applies only what is new."""
    global _settings
    if settings is None and _awaited:
        return
    _settings = settings or load(strict=False)
    for name, packages in LIBRARIES.items():
        if _settings.disables(name):
            for patch in installed.pop(name, ()):
                patch.undo()
        for package in packages:
            when_imported(package, partial(_install, name))
        _awaited.add(name)
    for word in _settings.disable:
        near = get_close_matches(word.lower(), LIBRARIES, n=1, cutoff=0.8)
        if near and not _settings.disables(near[0]):
            warn_once(word, "otelhooks: disable has %r; did you mean %r?", word, near[0])
    for rule in (*_settings.kanban, *_settings.jobs):
        if rule not in ruled:
            ruled[rule] = _apply(rule)
    for name, config in _settings.plugins if load_plugins else ():
        if name not in plugins_loaded:
            _load_plugin(name, config)


def carry_into_threads() -> None:
    switch_on()
    _install("threads")


def notes(summary: bool) -> Iterator[str]:
    """The user's rules that had no effect. Those that are missing have had their warning."""
    for patch in ruled.values():
        if patch.status == "pending" or (summary and patch.status == "missing"):
            yield f"The rule for {patch.target} never applied: {patch.reason}"


@contained
def _install(name: str) -> None:
    if name not in installed and not _settings.disables(name):
        installed[name] = []
        seams = import_module(_MODULES[name]).SEAMS
        installed[name] = [seam.patch(name) for seam in seams]


def _load_plugin(name: str, config: Mapping[str, Any]) -> None:
    from otelhooks.loading import plugins

    plugins_loaded[name] = None
    if why := plugins.load(name, config):
        plugins_loaded[name] = why
        logger.warning("otelhooks: the plugin %s is not loaded: %s", name, why)


def _apply(rule: Rule) -> Patch:
    import otelhooks.patching.jobs.patch as jobs
    import otelhooks.patching.kanban.patch as kanban

    if isinstance(rule, JobsRule):
        return jobs.apply(rule)
    assert isinstance(rule, KanbanRule)
    return kanban.apply(rule)
