"""How an integration says what it wraps."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from inspect import iscoroutine
from types import ModuleType
from typing import Any, NamedTuple

from otelhooks.core.faults import contained
from otelhooks.patching.engine import (
    Missing,
    Patch,
    cover_exactly,
    place_to_wrap,
    replace,
    when_imported,
    wrap,
    wrap_methods,
)
from otelhooks.patching.proxies import Wrapper


class Seam(NamedTuple):
    """One function of a library, and our wrapper. If a release moves it, only this seam is lost."""

    target: str
    """As pkg.module:Class, or pkg.module for a function."""
    name: str
    wrapper: Callable[..., Any]
    """Called as `wrapper(wrapped, instance, args, kwargs)`, in place of the function."""
    optional: bool = False
    """Some supported releases or installations lack it, so its absence is no cause to warn."""
    covers: bool = False
    """It announces all that `target` does, so a user's rule for that target stands aside."""
    everywhere: bool = False
    """It is a function that other modules import by name, and they get the wrapper too."""
    guards: bool = False
    """Our hooks are asked here, as they are at any seam of a `LibraryCall` that has hooks."""
    in_subclasses: bool = False
    """See `in_subclasses` and `LibraryHooks.overrides`."""
    only_times: bool = False
    """See `timing_seams`."""

    def holds_guards(self) -> bool:
        return self.guards or getattr(getattr(self.wrapper, "__self__", None), "has_hooks", False)


class Integration:
    """All that otelhooks does for one library. It applies when one of `packages` is imported.

    `versions` are those that it was tested with: a PEP 440 specifier such as ">=2.1,<3", or a dict
    with one for each distribution. `otelhooks doctor` says when the installed one is outside them.
    """

    def __init__(
        self,
        name: str,
        packages: str | Iterable[str],
        seams: Iterable[Seam],
        versions: str | Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.packages = (packages,) if isinstance(packages, str) else tuple(packages)
        self.seams = (seams,) if isinstance(seams, Seam) else tuple(seams)
        self.versions = versions
        for seam in self.seams:
            _check(seam)


def _check(seam: object) -> None:
    """Refuse at once what would otherwise only fail in a call, and leave that call unguarded."""
    if not (isinstance(seam, Seam) and callable(seam.wrapper)):
        raise TypeError(f"each of seams is a Seam with a wrapper, not {seam!r}")
    if isinstance(seam.wrapper, type):
        name = seam.wrapper.__name__
        raise TypeError(f"a seam's wrapper is a function such as {name}.sync, not the class")
    call_class = getattr(seam.wrapper, "__self__", None)
    getattr(call_class, "_check_definition", lambda: None)()  # Only a `LibraryCall` has it.


def seams(target: str, **wrappers: Wrapper) -> list[Seam]:
    """Several seams on one target. Each keyword names a function."""
    return [Seam(target, name, wrapper) for name, wrapper in wrappers.items()]


def timing_seams(target: str, **makers: Callable[[Any], Callable[..., Any]]) -> list[Seam]:
    """Seams that are in place only while telemetry is on, for functions that are called often.

    Each keyword names a function. `maker(original)` returns the plain function that replaces it.
    """
    return [Seam(target, name, make, only_times=True) for name, make in makers.items()]


def in_subclasses(target: str, **wrappers: Wrapper) -> Seam:
    """A seam on the methods by which subclasses implement `target`, as tools and models do."""
    base = target.partition(":")[2]

    def choose(name: str, function: Any) -> Wrapper | None:
        return None if function.__qualname__ == f"{base}.{name}" else wrappers.get(name)

    return Seam(target, ", ".join(wrappers), choose, guards=True, in_subclasses=True)


def after(then: Callable[..., object]) -> Wrapper:
    """A wrapper that calls `then(instance, *args, **kwargs)` once the function has returned.

    For an async function, that is when it has been awaited.
    """

    async def finish(coroutine: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = await coroutine
        contained(then)(instance, *args, **kwargs)
        return result

    def wrapper(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        result = wrapped(*args, **kwargs)
        if iscoroutine(result):
            return finish(result, instance, args, kwargs)
        contained(then)(instance, *args, **kwargs)
        return result

    return wrapper


def patch_seam(seam: Seam, integration: Integration) -> Patch:
    """Wrap its function now, or when its module is imported."""
    loss = "no guard is asked there" if seam.holds_guards() else "that part goes unseen"
    patch = Patch(integration.name, seam.target, partial(_wrap, seam), loss)
    module = seam.target.partition(":")[0]
    root = module.partition(".")[0]

    def check() -> None:
        # A module that never comes would leave the seam pending for ever.
        if patch.status == "pending" and not seam.optional and not is_installed(module):
            patch._give_up(f"there is no module {module}")

    # One of the integration's own packages may just not be installed. Any other must be.
    is_its_own = any(package.partition(".")[0] == root for package in integration.packages)
    if is_its_own or root in sys.modules or find_spec(root):
        when_imported(root, check)
    else:
        check()
    return patch


def _wrap(seam: Seam, patch: Patch, owner: Any) -> None:
    if seam.in_subclasses:
        if lost := [name for name in seam.name.split(", ") if not hasattr(owner, name)]:
            raise Missing(f"it has no {lost[0]}")
        wrap_methods(patch, owner, seam.wrapper)
        return
    # Found by inheritance, so that a method may move between a class and its mixins.
    owners = [c for c in getattr(owner, "__mro__", [owner]) if seam.name in vars(c)]
    if not owners and not seam.optional:
        raise Missing(f"it has no {seam.name}")
    if owners:
        place = owner if owners[0] is owner else place_to_wrap(owner, owners[0])
        for each in _importers(owner, seam.name) if seam.everywhere else [place]:
            (replace if seam.only_times else wrap)(patch, each, seam.name, seam.wrapper)
    if seam.covers:
        cover_exactly(patch, owner)


def _importers(module: ModuleType, name: str) -> list[ModuleType]:
    """Each loaded module that has `module`'s function by that name, `module` included."""
    function = vars(module)[name]
    plain = (each for each in list(sys.modules.values()) if type(each) is ModuleType)
    return list(dict.fromkeys([module, *(m for m in plain if vars(m).get(name) is function)]))


def is_installed(module: str) -> bool:
    """Without importing anything, not even the packages above it."""
    root, *parts = module.split(".")
    spec = None if root in sys.modules else find_spec(root)
    if spec is None and root not in sys.modules:
        return False
    path = spec.submodule_search_locations if spec else getattr(sys.modules[root], "__path__", None)
    for part in parts:
        spec = PathFinder.find_spec(part, list(path)) if path else None
        if spec is None:
            return module in sys.modules
        locations: Any = spec.submodule_search_locations
        path = getattr(locations, "_path", locations)
    return True
