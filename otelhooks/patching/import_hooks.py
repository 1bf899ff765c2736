"""Our callbacks for when a module is imported. wrapt calls them, but has no way to remove one."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt


class _OurHook:
    def __init__(self, then: Callable[[ModuleType], object]) -> None:
        self._then = then

    def __call__(self, module: ModuleType) -> None:
        self._then(module)


def add(module: str, then: Callable[[ModuleType], object]) -> None:
    """Call `then` with the module: now if it is loaded, or else once it has been imported."""
    wrapt.register_post_import_hook(_OurHook(then), module)


def has_finder() -> bool:
    return any(type(each).__module__ == "wrapt.importer" for each in sys.meta_path)


def remove_ours(keep_finder: bool) -> None:
    """Drop those that still wait, and wrapt's finder too unless the program has a use for it."""
    state: dict[str, Any] = vars(sys.modules["wrapt.importer"])
    with state["_post_import_hooks_lock"]:
        waiting = state["_post_import_hooks"]
        for module, hooks in list(waiting.items()):
            if theirs := [each for each in hooks if not isinstance(each, _OurHook)]:
                waiting[module] = theirs
            else:
                del waiting[module]
        if not (waiting or keep_finder):
            for finder in [f for f in sys.meta_path if type(f) is state["ImportHookFinder"]]:
                sys.meta_path.remove(finder)  # In place, since the program may hold the list.
            state["_post_import_hooks_init"] = False  # So wrapt adds it again for the next hook.
