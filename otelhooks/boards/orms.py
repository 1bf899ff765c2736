"""The way to the ORMs. They are integrations, which import us, so we reach them by name."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def orms(module: str = "orms") -> Any:
    return import_module(f"otelhooks.integrations.boards.{module}")
