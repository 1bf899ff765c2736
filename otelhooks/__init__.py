"""One hook registry, in which every event and every subscriber becomes OpenTelemetry.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that the
`otelhooks` command starts quickly. None of them loads the SDK or an exporter before it is needed.

PYTEST_DONT_REWRITE: pytest would otherwise warn that `otelhooks run` has imported this before it.
"""

import sys as _sys
from importlib import import_module as _import_module

from otelhooks.core.lazy_names import LazyNames as _LazyNames
from otelhooks.core.version import __version__  # noqa: F401

_names = _LazyNames(__name__, __file__)
__all__ = _names.all()
__dir__ = _names.all


def __getattr__(name: str) -> object:
    _import_module("otelhooks.runtime.process.unfinished_imports")  # Before what we load late.
    if name not in _names:
        raise AttributeError(f"module 'otelhooks' has no attribute {name!r}")
    if _hook:  # Another thread may be half-way through starting us.
        _hook.start()
    on_first_use = _import_module("otelhooks.loading.on_first_use")
    found = globals()[name] = _names.load(name)
    on_first_use.expect_mix_up(name)
    return found


# Under `otelhooks run`. Its import hook can miss us, since pytest puts its own in front.
if _hook := _sys.modules.get("otelhooks_start"):
    _hook.start(wait=False)
