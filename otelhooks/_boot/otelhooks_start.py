"""All that `otelhooks run` puts in a process until it is needed: one import hook.

The hook starts otelhooks just before the program imports OpenTelemetry or something that we patch.
Importing otelhooks starts it too. This module imports nothing that Python has not loaded already.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

TRIGGERS = "_OTELHOOKS_TRIGGERS"
"""From the command: the `situation` that it was in, a `|`, and the packages to wait for."""
AT_ONCE, HAS_RULES = "*", "?"
"""Marks among those packages."""
_CHILD_TOTALS = "_OTELHOOKS_TALLIES"

_starting: set[int] = set()
_state = "off"


def situation() -> str:
    """What the triggers were worked out from."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("OTELHOOKS_"))
    return ascii((sys.prefix, settings))


def can_import_otelhooks() -> bool:
    return _find_spec("otelhooks") is not None


def install() -> None:
    global _state
    _state = "waiting"
    told_in, _, listed = os.environ.get(TRIGGERS, "").rpartition("|")
    triggers = set(listed.split(","))
    if _CHILD_TOTALS not in os.environ:  # This is the top process, which speaks for its children.
        folder = os.path.abspath(os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp")
        name = f"otelhooks-{os.urandom(16).hex()}-{os.getpid()}"
        os.environ[_CHILD_TOTALS] = os.path.join(folder, name)
    if os.environ[_CHILD_TOTALS].endswith(f"-{os.getpid()}") and _is_main_interpreter():
        atexit.register(_at_exit, os.environ[_CHILD_TOTALS], HAS_RULES in triggers)
    # No import announces the script, or what is loaded already.
    script = os.path.basename(sys.argv[0]).removesuffix(".py")
    present = {AT_ONCE, script, *sys.modules, *(sys.orig_argv if script == "-m" else ())}
    if told_in != situation() or triggers & present or "otelhooks" in present or _has_own_file():
        start()
    else:
        sys.meta_path.insert(0, _Finder(triggers))


def start() -> None:
    """A second thread that gets here waits, in the import, until the first has finished."""
    global _state
    if _state != "waiting" or _thread.get_ident() in _starting:
        return
    _starting.add(_thread.get_ident())
    try:
        __import__("otelhooks.auto")
    except ImportError:  # A child that is run by another Python.
        pass
    finally:
        _state = "started"
        # A new list, since another thread may be going through the old one.
        sys.meta_path = [each for each in sys.meta_path if not isinstance(each, _Finder)]


class _Finder:
    """Finds nothing itself. It gives a trigger's spec a loader that starts otelhooks."""

    def __init__(self, triggers: set[str]) -> None:
        self._triggers = triggers
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self._triggers or name in self._finding or _thread.get_ident() in _starting:
            return None
        self._finding.add(name)
        try:
            spec = _find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Starts otelhooks here, not in the finder, which runs under a lock on all imports."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def create_module(self, spec: "Any") -> "ModuleType | None":
        start()
        if spec.name in sys.modules:  # Starting has imported it.
            self._loader = sys.modules[spec.name].__loader__
            return sys.modules[spec.name]
        # Found anew, since there is now a finder that patches it once it has run.
        spec.loader = (_find_spec(spec.name) or spec).loader
        spec.loader = self._loader if spec.loader is self else spec.loader
        return spec.loader and spec.loader.create_module(spec)  # type: ignore[no-any-return]

    def exec_module(self, module: "Any") -> None:
        """Reached only for a module that starting has imported, and so has run already."""
        module.__spec__.loader = self._loader


def _find_spec(name: str) -> "ModuleSpec | None":
    finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def _is_main_interpreter() -> bool:
    """A sub-interpreter starts here too, with the same process id. It can't touch signals."""
    try:
        _signal.signal(_signal.SIGINT, None)
    except ValueError:
        return False
    except TypeError:  # It got as far as the handler, which is none.
        pass
    return True


def _has_own_file() -> bool:
    """Whether a settings file applies here, although the command found none where it was run."""
    if os.environ.get("OTELHOOKS_CONFIG"):
        return False
    try:
        folder, below = os.getcwd(), None
        while folder != below:
            if os.path.isfile(os.path.join(folder, "otelhooks.toml")):
                return True
            if os.path.isfile(project := os.path.join(folder, "pyproject.toml")):
                with open(project, "rb") as file:
                    if b"tool.otelhooks" in file.read().lower():
                        return True
            folder, below = os.path.dirname(folder), folder
    except OSError:
        pass
    return False


def _at_exit(child_totals: str, has_rules: bool) -> None:
    """The top process never needed otelhooks. It starts now only if it has something to say."""
    global _state
    if _state != "waiting" or not child_totals.endswith(f"-{os.getpid()}"):
        return
    if has_rules or os.path.isdir(child_totals):
        os.environ[_CHILD_TOTALS] = child_totals
        start()
        return
    _state = "off"
    from otelhooks.telemetry.export import variables

    _state = "waiting"
    if not (variables.has_backend() or variables.sdk_disabled() or sys.stderr is None):
        print("otelhooks: 0 events, 0 subscriber calls", file=sys.stderr)
