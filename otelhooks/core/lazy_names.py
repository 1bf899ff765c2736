"""A package's public names, each imported when it is first used.

They are declared once, in the package's `__init__.pyi`, which editors and type checkers read too.
This module imports next to nothing, since every `import otelhooks` pays for it.
"""

from importlib import import_module


class LazyNames:
    """The names that a package's stub exports, each as `from module import name as name`."""

    def __init__(self, package: str, file: str) -> None:
        self._package = package
        self._modules: dict[str, str] = {}
        stub = _read(file.rpartition(".")[0] + ".pyi")
        for statement in f"\n{stub.decode()}".split("\nfrom ")[1:]:
            module, _, name, *_ = statement.replace("(", " ").split()
            self._modules[name] = module

    def all(self) -> list[str]:
        return sorted(self._modules)

    def __contains__(self, name: str) -> bool:
        return name in self._modules

    def load(self, name: str) -> object:
        """Import the name, or raise the `AttributeError` of a module that lacks it."""
        if name not in self._modules:
            raise AttributeError(f"module {self._package!r} has no attribute {name!r}")
        return getattr(import_module(self._modules[name]), name)


def _read(path: str) -> bytes:
    """Our loader can read in a zip file too. But an import hook's loader may not read at all."""
    if get_data := getattr(__spec__.loader, "get_data", None):
        return bytes(get_data(path))
    with open(path, "rb") as file:
        return file.read()
