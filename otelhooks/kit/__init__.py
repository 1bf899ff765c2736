"""What an integration is made of. The built-in ones use nothing else, and neither need yours.

`__init__.pyi` lists the names. Each is imported on first use, so an integration loads only its own.
docs/how-to/adding-an-integration.md has a worked example.
docs/reference/kit.md has a line on each name.
"""

from importlib import import_module as _import_module

from otelhooks.core.lazy_names import declared_in_stub as _declared_in_stub

_MODULES = _declared_in_stub(__file__)
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'otelhooks.kit' has no attribute {name!r}")
    return getattr(_import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
