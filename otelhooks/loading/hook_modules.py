"""The modules of subscribers that the `hooks` setting names."""

import importlib
import os
import sys
import traceback
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from otelhooks.core.interrupts import let_through
from otelhooks.core.text import printable
from otelhooks.loading.paths import on_the_path, script_folder
from otelhooks.settings import is_path


class NotLoaded(SystemExit):
    """The program must not run without its guards, so no `except Exception` catches this."""


def load(hooks: str) -> None:
    """Import a file or a module, unless the program has done so. Raises `NotLoaded`."""
    try:
        with on_the_path(script_folder(), os.getcwd()):
            if is_path(hooks):
                _import_file(Path(hooks))
            elif importlib.import_module(hooks).__spec__.origin is None:  # type: ignore[union-attr]
                raise ImportError("it is a folder with no __init__.py")
    except (Exception, SystemExit) as error:
        let_through(error)
        frames = traceback.extract_tb(error.__traceback__)
        where = [f" at {f.filename}:{f.lineno}" for f in frames if f.name == "<module>"][-1:]
        why = f"{type(error).__name__}{''.join(where)}: {error}"
        raise NotLoaded(printable(f"otelhooks: can't load the hooks {hooks}: {why}")) from error


def _import_file(file: Path) -> None:
    with on_the_path(str(file.parent)):
        name = _name_for(file)
        if name not in sys.modules:
            loader = SourceFileLoader(name, str(file))
            spec = spec_from_loader(name, loader)
            assert spec is not None
            sys.modules[name] = module_from_spec(spec)
            loader.exec_module(sys.modules[name])


def _name_for(file: Path) -> str:
    """The name by which the program would import it, unless that means another module."""
    name = file.stem
    while True:
        found = getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(name)
        origin = found.origin if found else None
        is_free = found is None and name not in sys.modules
        if is_free or (origin and Path(origin).resolve() == file.resolve()):
            return name
        name += "_hooks"
