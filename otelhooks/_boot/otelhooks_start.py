"""All that `otelhooks run` puts in a process until it is needed: an import hook, and `ExitCall`.

The hook starts otelhooks just before the program imports OpenTelemetry or something that we patch.
Importing otelhooks starts it too. This module imports nothing that Python has not loaded already.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

TRIGGERS = "_OTELHOOKS_TRIGGERS"
"""The variable in which `otelhooks run` passes its `situation()`, a `|` and the triggers.

A trigger is a package whose import starts otelhooks.
"""
AT_ONCE, HAS_RULES = "*", "?"
"""Flags in the list of triggers: start without waiting, and the settings have rules."""
_CHILD_TOTALS = "_OTELHOOKS_TALLIES"

_MAX_WAIT = 10.0

_is_waiting = False
_say: "Callable[[str], None]"
_starter: dict[str, int] = {}
"""The id of the thread that starts otelhooks. It is in a dict, since `setdefault` is atomic."""
_settings_at_launch: dict[str, str] = {}


def situation() -> str:
    """The Python and the settings that the triggers depend on. If they differ, we start at once."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("OTELHOOKS_"))
    return ascii((sys.prefix, settings))


def can_import_otelhooks() -> bool:
    return _find_spec("otelhooks") is not None


def install(say: "Callable[[str], None]") -> None:
    """`say` writes a line to stderr, if it can."""
    global _is_waiting, _say
    _is_waiting, _say = True, say
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true":
        for name in ExitCall.NAMES:
            setattr(os, name, ExitCall(getattr(os, name), name))
    told_in, _, listed = os.environ.get(TRIGGERS, "").rpartition("|")
    triggers = set(listed.split(","))
    # The same as `SumsFile` does. Importing that class here would take too long.
    if _CHILD_TOTALS not in os.environ:
        folder = os.path.abspath(os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp")
        name = f"otelhooks-{os.urandom(16).hex()}-{os.getpid()}"
        os.environ[_CHILD_TOTALS] = os.path.join(folder, name)
    if os.environ[_CHILD_TOTALS].endswith(f"-{os.getpid()}") and _is_main_interpreter():
        atexit.register(_at_exit, os.environ[_CHILD_TOTALS], HAS_RULES in triggers)
    _settings_at_launch.update(i for i in os.environ.items() if i[0].lstrip("_").startswith("OTEL"))
    # The import hook never sees the script, or modules that are loaded already.
    script = os.path.basename(sys.argv[0]).removesuffix(".py")
    present = {AT_ONCE, script, *sys.modules, *(sys.orig_argv if script == "-m" else ())}
    if told_in != situation() or triggers & present or "otelhooks" in present or _has_own_file():
        start()
    else:
        sys.meta_path.insert(0, _Finder(triggers))


def start(wait: bool = True) -> None:
    """Start otelhooks, once.

    If another thread is already starting it, `wait` for that thread. Pass False while importing a
    module that the other thread may need.
    """
    global _is_waiting
    if not _is_waiting or _is_starting():
        return
    if _starter.setdefault("thread", _thread.get_ident()) != _thread.get_ident():
        deadline = time.monotonic() + _MAX_WAIT
        while wait and _is_waiting and time.monotonic() < deadline:
            time.sleep(0.001)
        return
    if hasattr(os, "register_at_fork"):  # A child lacks this thread, and must start for itself.
        os.register_at_fork(after_in_child=_starter.clear)
    try:
        _import_as_at_launch("otelhooks.auto")
    except Exception as error:
        # A child run by another Python may simply lack otelhooks, and then we say nothing.
        if getattr(error, "name", None) != "otelhooks":
            _say(f"otelhooks: not started in this process: {error!a}")
    # The hooks can't be loaded. Python may still be starting, when SystemExit is no clean exit.
    except SystemExit as refusal:
        _say(str(refusal))
        os._exit(1)
    except BaseException:  # After a Ctrl-C, the next trigger tries again.
        _starter.clear()
        raise
    _is_waiting = False
    # A new list, since another thread may be going through the old one.
    sys.meta_path = [each for each in sys.meta_path if not isinstance(each, _Finder)]


def _is_starting() -> bool:
    return _starter.get("thread") == _thread.get_ident()


def _import_as_at_launch(module: str) -> None:
    """Import `module` with the settings and the standard library that there were at launch.

    The program may since have cleared its environment, or put its own `email.py` on the path.
    """
    cleared = {name: value for name, value in _settings_at_launch.items() if name not in os.environ}
    scripts = sys.path.pop(0) if _hides_a_standard_module(sys.path[0]) else None
    os.environ.update(cleared)
    try:
        __import__(module)
    finally:
        for name in cleared:
            os.environ.pop(name, None)
        if scripts is not None:
            sys.path.insert(0, scripts)


def _hides_a_standard_module(folder: str) -> bool:
    try:
        names = {name.removesuffix(".py") for name in os.listdir(folder or ".")}
    except OSError:
        return False
    return "os" not in names and not names.isdisjoint(sys.stdlib_module_names)


class ExitCall:
    """Passes for `os._exit` or `os.exec*`: it equals it, pickles as it and is never a method.

    It is here since `os._exit(main())` looks the function up before `main` imports otelhooks.
    """

    NAMES = ("_exit", "execv", "execve")
    around: "Any" = None
    """Makes a context manager for the call. `runtime/process/exits.py` sets it, to flush."""

    def __init__(self, original: "Any", name: str) -> None:
        self.__wrapped__, self._takes_a_path = original, name != "_exit"
        self.__module__, self.__doc__ = original.__module__, original.__doc__
        self.__name__ = self.__qualname__ = name

    def __call__(self, *args: "Any", **kwargs: "Any") -> "Any":
        path = args[0] if self._takes_a_path and args else 0
        # `execvp` tries each folder on the path, and we flush only for the call that can succeed.
        if (around := ExitCall.around) and (isinstance(path, int) or os.access(path, os.X_OK)):
            with around():
                return self.__wrapped__(*args, **kwargs)
        return self.__wrapped__(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> "tuple[Any, ...]":
        from operator import itemgetter

        return itemgetter(0), ((self.__wrapped__,),)


class _Finder:
    """Lets the other finders find a trigger, and wraps its loader in one that starts otelhooks."""

    def __init__(self, triggers: set[str]) -> None:
        self._triggers = triggers
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self._triggers or name in self._finding or _is_starting():
            return None
        self._finding.add(name)
        try:
            spec = _find_spec(name, path)
        finally:
            self._finding.discard(name)
        if spec is not None:
            spec.loader = _Loader(spec.loader, path)  # type: ignore[assignment]
        return spec


class _Loader:
    """Starts otelhooks here, not in the finder, which runs under a lock on all imports."""

    def __init__(self, loader: "Any", path: "Any") -> None:
        self._loader, self._path = loader, path
        self._has_run = False

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def create_module(self, spec: "Any") -> "Any":
        was_loaded = spec.name in sys.modules
        start(wait=spec.name != "opentelemetry")
        # Starting otelhooks has imported this very module.
        if not was_loaded and spec.name in sys.modules:
            self._loader, self._has_run = sys.modules[spec.name].__loader__, True
            return sys.modules[spec.name]
        # Find the module again: otelhooks has now added the finder that will patch it.
        if not _is_waiting and (found := _find_spec(spec.name, self._path)):
            self._loader = found.loader
        if spec.loader is self:
            spec.loader = self._loader
        return self._loader and self._loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        if not self._has_run:
            self._loader.exec_module(module)


def _find_spec(name: str, path: "Any" = None) -> "ModuleSpec | None":
    finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
    return next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)


def _is_main_interpreter() -> bool:
    """A sub-interpreter starts here too, with the same process id. It can't touch signals."""
    try:
        _signal.signal(_signal.SIGINT, None)
    except ValueError:
        return False
    except TypeError:  # The interpreter passed the check, and only the handler was refused.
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
    """If the top process never started otelhooks, start it now only if there is news to print."""
    global _is_waiting
    if not _is_waiting or not child_totals.endswith(f"-{os.getpid()}"):
        return
    if has_rules or os.path.exists(child_totals):
        start()
        return
    _is_waiting = False  # Otherwise the import below would start otelhooks.
    from otelhooks.export import variables

    variables.remember(_settings_at_launch)
    if not (variables.has_backend() or variables.sdk_disabled()):
        _say("otelhooks: 0 events, 0 subscriber calls")
