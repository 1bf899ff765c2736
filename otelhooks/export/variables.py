"""Reading the standard `OTEL_*` variables, in which an empty value means that there is none.

It imports next to nothing: a process that never needed otelhooks asks `has_backend` as it exits.
Importing even `functools` then would make Python forget that it is to die of a Ctrl-C.
"""

import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar, copy_context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    R = TypeVar("R")

SIGNALS = ("traces", "logs", "metrics")
CONFIG_FILE = "OTEL_CONFIG_FILE"

_remembered: dict[str, str] = {}
_files: dict[str, tuple[str, bool]] = {}
_of_the_file: ContextVar[Mapping[str, str]] = ContextVar("otelhooks.config_file")


def remember(environment: Mapping[str, str]) -> None:
    """Keep the `OTEL_*` values, in case the program clears its environment before we read them."""
    _remembered.clear()
    _remembered.update(item for item in environment.items() if item[0].startswith("OTEL_"))


def text(variable: str) -> str:
    """A variable's value. With a configuration file, the environment is ignored."""
    return _of_the_file.get({}).get(variable, "") if _given(CONFIG_FILE) else _given(variable)


def with_file_values(values: Mapping[str, str], work: "Callable[[], R]") -> "R":
    """Call `work` while `text` reads `values`: the settings of one of the file's exporters."""
    context = copy_context()
    context.run(_of_the_file.set, values)
    return context.run(work)


def config_file() -> str:
    """The full path of the SDK's configuration file, if one is named."""
    return _path_and_disabled(name)[0] if (name := _given(CONFIG_FILE)) else ""


def for_otlp(signal: str, suffix: str) -> str:
    """The OTLP variable for this signal, or else the one for all signals."""
    own = text(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}")
    return own or text(f"OTEL_EXPORTER_OTLP_{suffix}")


def sdk_disabled() -> bool:
    """Whether the variable or the file says so. The SDK obeys that variable even beside a file."""
    name = _given(CONFIG_FILE)
    return is_disabled_by_variable() or (bool(name) and _path_and_disabled(name)[1])


def is_disabled_by_variable() -> bool:
    return _given("OTEL_SDK_DISABLED").lower() == "true"


def exporter_names(signal: str) -> list[str]:
    """The exporters that are asked for. With no endpoint or name there are none, and no socket."""
    default = "otlp" if for_otlp(signal, "ENDPOINT") else ""
    names = (text(f"OTEL_{signal.upper()}_EXPORTER").lower() or default).split(",")
    listed = dict.fromkeys(name.strip() for name in names)
    return [] if sdk_disabled() else [name for name in listed if name not in ("", "none")]


def has_backend() -> bool:
    """Whether the variables name an exporter, or a file that is taken to."""
    return bool(_given(CONFIG_FILE)) or any(map(exporter_names, SIGNALS))


def _given(variable: str) -> str:
    return os.environ.get(variable, _remembered.get(variable, "")).strip()


def _path_and_disabled(name: str) -> tuple[str, bool]:
    """A file's full path, and whether it disables the SDK. Kept, as the folder may change."""
    if name not in _files:
        from otelhooks.export.disabled_file import says_disabled

        _files[name] = (os.path.abspath(name), says_disabled(name))
    return _files[name]
