"""Settings: an argument or flag, else `OTELHOOKS_<NAME>`, else a TOML file, else the default."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from otelhooks import rules
from otelhooks.core.faults import warn_once
from otelhooks.core.text import did_you_mean

PREFIX = "OTELHOOKS_"
CONFIG_VARIABLE = "OTELHOOKS_CONFIG"
OFF_BY_DEFAULT = ("logging",)
"""The integrations that wait for `enable`."""

Redact = Callable[[str, Any], Any]


class SettingsError(ValueError):
    """A setting is unknown or has a wrong value. The message is one line that says which."""


def _one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if isinstance(value, str) and value.strip().lower() in choices:
            return value.strip().lower()
        raise ValueError(f"must be one of {', '.join(choices)}, not {value!r}")

    return parse


def _milliseconds(value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(float(value)) and float(value) >= 0:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"must be a number of milliseconds, such as 100, not {value!r}")


def _items(value: object) -> list[Any]:
    if isinstance(value, str):
        items = (item.strip() for item in re.split(r"(?<!\\),", value))
        return [item.replace("\\,", ",") for item in items if item]
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _names(value: object) -> tuple[str, ...]:
    names = _items(value)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"must be a list of names, not {value!r}")
    return tuple(names)


def _optional_integrations(value: object) -> tuple[str, ...]:
    return tuple(map(_one_of(*OFF_BY_DEFAULT), _names(value)))


def _rules(rule_class: type[rules.R]) -> Callable[[object], tuple[rules.R, ...]]:
    def parse(value: object) -> tuple[rules.R, ...]:
        try:
            return tuple(rules.from_setting(rule_class, item) for item in _items(value))
        except (TypeError, ValueError) as error:
            raise ValueError(f"has a wrong rule: {error}") from None

    return parse


def _plugins(value: object) -> tuple[tuple[str, Mapping[str, Any]], ...]:
    """Names, or a table of names and their configurations."""
    if not isinstance(value, Mapping):
        return tuple((name, {}) for name in _names(value))
    if not all(isinstance(config, Mapping) for config in value.values()):
        raise ValueError("must be a list of names, or a table with a table for each plugin")
    return tuple(value.items())


def _hooks(value: object) -> tuple[str, ...]:
    """Names of modules, and absolute paths of files."""
    paths = (os.fspath(each) if isinstance(each, os.PathLike) else each for each in _items(value))
    return tuple(
        os.path.abspath(os.path.expanduser(each)) if is_path(each) else each
        for each in _names(list(paths))
    )


def is_path(hooks: str) -> bool:
    return hooks.lower().endswith(".py") or os.sep in hooks or "/" in hooks


def _folder(value: object) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise ValueError(f"must be a folder, not {value!r}")
    if os.path.isfile(folder := os.path.abspath(os.path.expanduser(value))):
        raise ValueError(f"must be a folder, and {value!r} is a file")
    return str(folder)


def _size(value: object) -> int:
    """In bytes. A kB is 1,000 of them, and a KiB 1,024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if found is None:
        raise ValueError(f"must be a size, such as 500MB, not {value!r}")
    size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    if not 10_000 <= size < 2**63:
        raise ValueError(f"must be 10kB or more, such as 500MB, not {value!r}")
    if os.name == "nt":
        raise ValueError("is not supported on Windows, where processes can't safely share a file")
    return int(size)


def _function(value: object) -> Redact | str:
    if callable(value) or (isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value)):
        return value
    raise ValueError(f"must be a function or 'module:function', not {value!r}")


class Flag(NamedTuple):
    """How `otelhooks run` offers a setting."""

    metavar: str
    help: str
    is_repeatable: bool


def _setting(default: Any, parse: Callable[[object], object], metavar: str, help: str) -> Any:
    flag = Flag(metavar, help, is_repeatable=default == ())
    return field(default=default, metadata={"parse": parse, "flag": flag})


def _choice(default: str, choices: str, help: str) -> Any:
    return _setting(default, _one_of(*choices.split("|")), choices, help)


@dataclass(frozen=True)
class Settings:
    """Every setting, with its default, the function that checks a value for it, and its flag.

    `keywords.py` has the same names with the types that a caller may pass, for editors.
    """

    out: str | None = _setting(None, _folder, "DIR", "Record here, for otelhooks view and report.")
    out_max: int | None = _setting(
        None, _size, "SIZE", "Compress it, and keep it under, say, 500MB."
    )
    events: str = _choice("auto", "auto|span|log|both", "Where events go.")
    handler_spans: str = _choice("auto", "auto|all|slow|off", "Which calls get a span.")
    slow_ms: float = _setting(
        100.0, _milliseconds, "MS", "When a subscriber counts as slow. Default 100."
    )
    capture: str = _choice("metadata", "none|metadata|content", "What may leave the process.")
    capture_fields: tuple[str, ...] = _setting((), _names, "FIELD", "Export this field too.")
    redact: Redact | str | None = _setting(
        None, _function, "MODULE:FUNCTION", "Has the last word on every value."
    )
    kanban: tuple[rules.KanbanRule, ...] = _setting(
        (), _rules(rules.KanbanRule), "MODULE:CLASS", "A model or store of tasks."
    )
    kanban_table: tuple[str, ...] = _setting((), _names, "TABLE", "A SQLite table of tasks.")
    jobs: tuple[rules.JobsRule, ...] = _setting(
        (), _rules(rules.JobsRule), "MODULE:CLASS", "Patch this job manager."
    )
    bus: tuple[rules.BusRule, ...] = _setting(
        (), _rules(rules.BusRule), "MODULE:CLASS", "Time this bus's subscribers."
    )
    hooks: tuple[str, ...] = _setting((), _hooks, "FILE|MODULE", "Import these subscribers.")
    plugins: tuple[tuple[str, Mapping[str, Any]], ...] = _setting(
        (), _plugins, "NAME", "Load this class hook."
    )
    enable: tuple[str, ...] = _setting(
        (), _optional_integrations, "logging", "Time log handlers too."
    )
    disable: tuple[str, ...] = _setting((), _names, "NAME", "An integration, event or subscriber.")

    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Where each setting that is not at its default came from."""

    def all_rules(self) -> tuple[rules.Rule, ...]:
        ruled = {rule.table.lower() for rule in self.kanban}
        tables = (
            rules.KanbanRule(None, table=t) for t in self.kanban_table if t.lower() not in ruled
        )
        return (*self.kanban, *tables, *self.jobs, *self.bus)

    def leaves_off(self, integration: str) -> bool:
        return integration in OFF_BY_DEFAULT and integration not in self.enable

    def disables(self, name: str) -> bool:
        standard = os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "").lower()
        if f"otelhooks.{name}" in _items(standard):
            return True
        return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in self.disable)


PARSERS: dict[str, Callable[[object], object]] = {
    f.name: f.metadata["parse"] for f in fields(Settings) if f.metadata
}
FLAGS: dict[str, Flag] = {f.name: f.metadata["flag"] for f in fields(Settings) if f.metadata}


def load(arguments: Mapping[str, object] | None = None, *, strict: bool = True) -> Settings:
    """Gather the settings. Unless `strict`, a wrong one is warned about and left out."""

    def refuse(message: str) -> None:
        if strict:
            raise SettingsError(message)
        warn_once(message, "otelhooks: %s (ignored)", message)

    found = [*_from_environment(), *((k, v, "argument") for k, v in (arguments or {}).items())]
    try:
        found[:0] = _from_file()
    except SettingsError as error:
        refuse(str(error))

    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for key, value, origin in found:
        name = key.lower().replace("-", "_")
        if name not in PARSERS:
            hint = did_you_mean(name, PARSERS)
            refuse(f"{origin}: unknown setting {key!r}{hint} The settings are {', '.join(PARSERS)}")
        elif value is not None:
            try:
                values[name], origins[name] = PARSERS[name](value), origin
            except ValueError as error:
                refuse(f"{origin}: {name} {error}")
    return Settings(**values, origins=origins)


def find_file() -> Path | None:
    """The named file, else the nearest one with settings for us, from here upwards."""
    if named := os.environ.get(CONFIG_VARIABLE):
        return Path(named)
    here = Path(os.curdir)
    folders = [here.resolve(), *here.resolve().parents] if here.exists() else []
    candidates = (f / name for f in folders for name in ("otelhooks.toml", "pyproject.toml"))
    return next(filter(_is_for_us, candidates), None)


def _is_for_us(file: Path) -> bool:
    """Whether the file has our settings. A broken `pyproject.toml` counts if it mentions us."""
    if file.name != "pyproject.toml" or not os.path.isfile(file):
        return os.path.isfile(file)
    with suppress(OSError):
        if b"otelhooks" not in file.read_bytes().lower().replace(b"\0", b""):  # UTF-16 has zeros.
            return False
    try:
        return _table_in(file) is not None
    except SettingsError:
        return True


def _from_file() -> list[tuple[str, object, str]]:
    try:
        file = find_file()
    except OSError as error:
        raise SettingsError(f"the settings file: {error.strerror}") from None
    table = file and _table_in(file)
    return [
        (key, _beside(file, value) if file and key.lower() == "hooks" else value, str(file))
        for key, value in (table or {}).items()
    ]


def _beside(file: Path, hooks: object) -> list[object]:
    """Resolve the paths in a file's `hooks` from that file, and not from the working directory."""
    return [
        file.parent / os.path.expanduser(each) if isinstance(each, str) and is_path(each) else each
        for each in _items(hooks)
    ]


def _table_in(file: Path) -> Mapping[str, Any] | None:
    import tomllib  # Not at the top: `otelhooks run` should start quickly, and may need no file.

    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError(f"{file}: not UTF-8, which TOML requires; save it as UTF-8") from None
    except OSError as error:
        raise SettingsError(f"{file}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file}: not valid TOML: {error}") from None
    table = _subtable(_subtable(document, "tool"), "otelhooks")
    if table is None and file.name != "pyproject.toml":
        return _subtable(document, "otelhooks") or document
    return table


def _subtable(table: Mapping[str, Any] | None, name: str) -> Mapping[str, Any] | None:
    found = (v for k, v in (table or {}).items() if k.lower() == name and isinstance(v, dict))
    return next(found, None)


def _from_environment() -> Iterator[tuple[str, object, str]]:
    for variable, value in os.environ.items():
        if variable.startswith(PREFIX) and variable != CONFIG_VARIABLE and value.strip():
            yield variable.removeprefix(PREFIX), value, variable
