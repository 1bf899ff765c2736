"""Running someone else's function with other globals, without changing its module."""

from types import FunctionType
from typing import Any


def with_globals(function: Any, names: dict[str, Any]) -> Any:
    """A copy of `function` whose global names are `names`."""
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
