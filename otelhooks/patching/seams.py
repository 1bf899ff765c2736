"""How an integration says what it wraps."""

import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from typing import Any, NamedTuple

from otelhooks.core.faults import contained
from otelhooks.patching.engine import Missing, Patch, cover_exactly, when_imported, wrap
from otelhooks.patching.proxies import Wrapper


class Seam(NamedTuple):
    """One function of a library. If a release has moved it, only this seam is lost."""

    target: str
    """As pkg.module:Class, or pkg.module for a function."""
    name: str
    wrapper: Wrapper
    optional: bool = False
    """Some supported releases or installations lack it, so its absence is no cause to warn."""
    covers: bool = False
    """A user's own kanban or jobs rule for `target` would announce everything twice."""

    def patch(self, integration: str) -> Patch:
        patch = Patch(integration, self.target, self._apply, self.name)
        module = self.target.partition(":")[0]

        def check() -> None:
            if patch.status == "pending" and not self.optional and not _exists(module):
                patch._give_up(f"there is no module {module}")

        when_imported(module.partition(".")[0], check)
        return patch

    def _apply(self, patch: Patch, owner: Any) -> None:
        # Found by inheritance, so that a method may move between a class and its mixins.
        owners = [c for c in getattr(owner, "__mro__", [owner]) if self.name in vars(c)]
        if not owners and not self.optional:
            raise Missing(f"it has no {self.name}")
        if owners:
            wrap(patch, owners[0], self.name, self.wrapper)
        if self.covers:
            cover_exactly(patch, owner)


def seams(target: str, **wrappers: Wrapper) -> list[Seam]:
    return [Seam(target, name, wrapper) for name, wrapper in wrappers.items()]


def after(then: Callable[..., object]) -> Wrapper:
    """A wrapper that calls `then(instance, *args, **kwargs)` once the function has returned."""

    def wrapper(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = wrapped(*args, **kwargs)
        contained(then)(instance, *args, **kwargs)
        return result

    return wrapper


def _exists(module: str) -> bool:
    """Without importing anything: a module that never comes would leave a seam pending for ever."""
    root, *parts = module.split(".")
    path = getattr(sys.modules[root], "__path__", None)
    for part in parts:
        spec = PathFinder.find_spec(part, list(path)) if path else None
        if spec is None:
            return module in sys.modules
        locations: Any = spec.submodule_search_locations
        path = getattr(locations, "_path", locations)
    return True
