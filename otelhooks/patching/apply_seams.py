"""Putting an integration's seams in place, and saying so when a library lacks one."""

import sys
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from otelhooks.patching.engine import (
    Missing,
    Patch,
    SeamPatch,
    cover_exactly,
    place_to_wrap,
    replace_functions,
    when_imported,
    wrap,
    wrap_methods,
)
from otelhooks.patching.seams import Integration, Seam


def patch_seam(seam: Seam, integration: Integration) -> Patch:
    """Wrap its function now, or when its module is imported."""
    loss = "no guard is asked there" if _asks_guards(seam) else "that part goes unseen"
    patch = SeamPatch(integration.name, seam.target, partial(_wrap, seam), loss)
    module = seam.target.partition(":")[0]
    root = module.partition(".")[0]

    def check() -> None:
        # A module that never comes would leave the seam pending for ever.
        if patch.status == "pending" and not seam.optional and not is_installed(module):
            patch.give_up(f"there is no module {module}")

    # One of the integration's own packages may just not be installed. Any other must be.
    is_its_own = any(package.partition(".")[0] == root for package in integration.packages)
    if is_its_own or root in sys.modules or find_spec(root):
        when_imported(root, check)
    else:
        check()
    return patch


def _asks_guards(seam: Seam) -> bool:
    call_class = getattr(seam.wrapper, "__self__", None)  # Of a wrapper such as `ToolCall.sync`.
    return seam.guards or getattr(call_class, "has_hooks", False)


def _wrap(seam: Seam, patch: Patch, owner: Any) -> None:
    if seam.in_subclasses:
        lost = [name for name in seam.name.split(", ") if not hasattr(owner, name)]
        if lost and not seam.optional:
            raise Missing(f"it has no {lost[0]}")
        wrap_methods(patch, owner, seam.wrapper)
        return
    # Found by inheritance, so that a method may move between a class and its mixins.
    owners = [c for c in getattr(owner, "__mro__", [owner]) if seam.name in vars(c)]
    if not owners and not seam.optional:
        raise Missing(f"it has no {seam.name}")
    if owners:
        _check_fit(seam, getattr(owner, seam.name))
        place = owner if owners[0] is owner else place_to_wrap(owner, owners[0])
        for each in _importers(owner, seam.name) if seam.everywhere else [place]:
            if seam.is_plain:
                patch.undos.add(replace_functions(each, **{seam.name: seam.wrapper}))
            else:
                wrap(patch, each, seam.name, seam.wrapper)
    if seam.covers:
        cover_exactly(patch, owner)


def _check_fit(seam: Seam, function: Any) -> None:
    call_class = getattr(seam.wrapper, "__self__", None)
    try:
        getattr(call_class, "_check_target", lambda _: None)(function)  # Of a `LibraryCall`.
    except LookupError as error:
        raise Missing(str(error)) from None


def _importers(module: ModuleType, name: str) -> list[ModuleType]:
    """Each loaded module that has `module`'s function by that name, `module` included."""
    function = vars(module)[name]
    plain = (each for each in list(sys.modules.values()) if type(each) is ModuleType)
    return list(dict.fromkeys([module, *(m for m in plain if vars(m).get(name) is function)]))


def is_installed(module: str) -> bool:
    """Look for the module without importing anything, not even the packages above it."""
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
