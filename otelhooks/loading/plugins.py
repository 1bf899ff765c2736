"""Class hooks that the settings name."""

import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from otelhooks.core.interrupts import let_through
from otelhooks.core.text import did_you_mean
from otelhooks.loading.paths import on_the_path, script_folder
from otelhooks.styles.classes import load_hook

GROUP = "otelhooks.hooks"


def load(name: str, config: Mapping[str, Any]) -> str | None:
    """Load an entry point, or "module:Class". Returns why it could not."""
    try:
        load_hook(_import(name) if ":" in name else _installed(name), config)
    except Exception as error:
        let_through(error)
        return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return None


def _installed(name: str) -> Any:
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        hint = did_you_mean(name, installed.names)
        raise ValueError(f"no installed package has it in the entry-point group {GROUP}{hint}")
    return installed[name].load()


def _import(target: str) -> Any:
    with on_the_path(script_folder()):
        return pkgutil.resolve_name(target)
