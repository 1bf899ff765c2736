"""What a class hook declares about itself, checked."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from otelhooks.core import events
from otelhooks.core.teardown import HookLoadError
from otelhooks.core.version import __version__

_TEXTS = ("label", "name", "description", "version", "compatible_framework_version")


class Metadata(NamedTuple):
    """The part of a class hook's declarations that we use after it is loaded."""

    label: str
    version: str
    event_types: tuple[str, ...]

    @classmethod
    def of(cls, hook: Any) -> "Metadata":
        """Read a class hook's metadata.

        Raises `HookLoadError`, listing everything that is wrong.
        """
        texts = {key: getattr(hook, key, None) for key in _TEXTS}
        blank = [k for k, v in texts.items() if not (isinstance(v, str) and v.strip())]
        faults = [f"{key} must be a non-empty string" for key in blank]
        authors, event_types = _names(getattr(hook, "authors", None)), _names(hook.event_types)
        if not authors:
            faults.append("authors must be a non-empty collection of strings")
        if event_types is None:
            faults.append("event_types must be a collection of event names")
        faults += [
            events.unknown(e) for e in event_types or () if "*" not in e and not events.lookup(e)
        ]
        if not blank:
            faults += _version_faults(hook.version, hook.compatible_framework_version)
        if faults:
            name = hook.__qualname__ if "label" in blank else f"{hook.label} ({hook.__qualname__})"
            raise HookLoadError(f"Can't load {name}: {'; '.join(faults)}")
        return cls(hook.label, hook.version, event_types or ())


def _names(value: object) -> tuple[str, ...] | None:
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    return tuple(map(str, names)) if all(isinstance(name, str) for name in names) else None


def _version_faults(version: str, wanted: str) -> list[str]:
    try:
        Version(version)
        admitted = SpecifierSet(wanted, prereleases=True)
    except InvalidVersion:
        return [f"version must be a PEP 440 version such as '1.0', not {version!r}"]
    except InvalidSpecifier:
        return [f"compatible_framework_version must be a specifier such as '>=0.1', not {wanted!r}"]
    if __version__ in admitted:
        return []
    return [f"it needs otelhooks {wanted}, and this is {__version__}"]
