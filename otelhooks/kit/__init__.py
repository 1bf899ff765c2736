"""What an integration is made of. The built-in ones use nothing else, and neither need yours.

`__init__.pyi` lists the names. Each is imported on first use, so an integration loads only its own.
docs/how-to/adding-an-integration.md has a worked example.
docs/reference/kit.md has a line on each name.
"""

from otelhooks.core.lazy_names import LazyNames as _LazyNames

_names = _LazyNames(__name__, __file__)
__all__ = _names.all()
__dir__ = _names.all
__getattr__ = _names.load
