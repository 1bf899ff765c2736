"""A name for a signal that has none: that of the variable in which the program keeps it."""

import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.kit.subscribers.users_code import ByIdentity, attributes_of

UNNAMED = "signal"

_MAX_MODULES = 8
"""How many modules on the stack we search. A program may make signals by the thousand."""

_names: ByIdentity[str] = ByIdentity()


def signal_name(signal: object, sender: object = None) -> str:
    """The name of the variable that holds `signal`. Call this while the signal is being sent."""
    return _names.get(id(signal)) or _names.remember(signal, _find(signal, sender) or UNNAMED)


@lru_cache(maxsize=1024)
def sentinel_name(signal: object) -> str:
    """The same for a bare `object()`. It takes no weak reference, but holds nothing either."""
    return _find(signal, None) or UNNAMED


@contained
def _find(signal: object, sender: object) -> str | None:
    for space in _likely_places(sender):
        for name, value in list(space.items()):
            if value is signal:
                return str(name)
    return None


def _likely_places(sender: object) -> Iterator[Mapping[str, Any]]:
    """The namespaces to search. No locals: reading those would keep their values alive longer."""
    modules = [module for name, module in sys.modules.copy().items() if name.endswith("signals")]
    yield from map(attributes_of, [*modules, sender, *type(sender).__mro__])
    for space in islice(_senders_modules(), _MAX_MODULES):
        yield space
        yield from map(attributes_of, list(space.values()))


def _senders_modules() -> Iterator[dict[str, Any]]:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    for name, space in {f.f_globals.get("__name__"): f.f_globals for f in frames}.items():
        package = str(name).partition(".")[0]
        if package != "otelhooks" and package not in sys.stdlib_module_names:
            yield space
