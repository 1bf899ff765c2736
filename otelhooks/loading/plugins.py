"""Class hooks that the settings name."""

import os
import pkgutil
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from otelhooks.core.text import did_you_mean
from otelhooks.styles.classes import load_hook

GROUP = "otelhooks.hooks"


def load(name: str, config: Mapping[str, Any]) -> str | None:
    """Load an entry point, or "module:Class". Returns why it could not."""
    try:
        load_hook(_import(name) if ":" in name else _installed(name), config)
    except Exception as error:
        return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return None


def _installed(name: str) -> Any:
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        hint = did_you_mean(name, installed.names)
        raise ValueError(f"no installed package has it in the entry-point group {GROUP}{hint}")
    return installed[name].load()


def _import(target: str) -> Any:
    # Under `otelhooks run`, we start before Python puts the script's folder on the path.
    folder = os.path.abspath(os.path.dirname("".join(sys.argv[:1])))
    sys.path.append(folder)
    try:
        return pkgutil.resolve_name(target)
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
