"""pluggy's hook implementations, and so pytest's plugins and `conftest.py` files."""

import traceback
from collections.abc import Iterator
from typing import Any

from otelhooks.kit import (
    Integration,
    Outcome,
    Overlay,
    Subscribers,
    Verdict,
    called_from,
    timing_seams,
)

__tracebackhide__ = True  # Keeps our frames out of pytest's tracebacks.

_PYTESTS_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("Skipped", "SkipTest", "XFailed", "Exit"), "allow"),
    "Failed": "deny",
}
_RUN_THE_TESTS = {
    "pytest_cmdline_main",
    "pytest_runtestloop",
    "pytest_pyfunc_call",
    "pytest_fixture_setup",
}
"""A plugin that takes over one of these takes as long as the tests do, and is not to blame."""


def _judge(_: Any, error: BaseException | None) -> Verdict | None:
    """An error from an implementation further in, or from a test, is not this one's fault."""
    frames = traceback.walk_tb(error.__traceback__) if error is not None else ()
    is_passing = any(frame.f_code.co_name == "_multicall" for frame, _ in frames)
    return Verdict("allow") if is_passing else None


_hooks = Subscribers("pluggy", built_in=["pluggy", "_pytest"], control_flow=_PYTESTS_OUTCOMES)


class _Implementations(list[Any]):
    """A hook's implementations, which are timed only when pluggy reads the list in reverse.

    That is how it reads it to call them. A monitor finds the real ones.
    """

    hook: str

    def __reversed__(self) -> Iterator[Any]:
        return self._timed() if called_from("pluggy") else super().__reversed__()

    def _timed(self) -> Iterator[Any]:
        event = _hooks.counted(self.hook)
        for each in super().__reversed__():
            wraps = each.hookwrapper or getattr(each, "wrapper", False)  # Since pluggy 1.1.
            if _hooks.times(each.function) and (wraps or self.hook not in _RUN_THE_TESTS):
                timed = _hooks.timed(event, each.function, _judge, alone=True, wraps=wraps)
                yield Overlay(each, function=timed)
            else:
                yield each


def _hookexec(original: Any) -> Any:
    """Replace `_hookexec` outright, since an extra frame would change where warnings point.

    The original does nothing but call `_inner_hookexec`, and we check that this is still so.
    """
    if (original.__code__.co_names, original.__code__.co_argcount) != (("_inner_hookexec",), 5):
        raise AttributeError("its _hookexec is not the one that we know")

    def hookexec(self: Any, hook_name: str, methods: Any, kwargs: Any, firstresult: bool) -> Any:
        for each in methods:
            if _hooks.times(each.function):  # Most of pytest's hooks have only its own.
                methods = _Implementations(methods)
                methods.hook = hook_name
                break
        with _hooks.nested():
            return self._inner_hookexec(hook_name, methods, kwargs, firstresult)

    return hookexec


_SEAMS = timing_seams("pluggy:PluginManager", lambda: "pluggy's hooks", _hookexec=_hookexec)

INTEGRATION = Integration("pluggy", ["pluggy"], _SEAMS, {"pluggy": ">=1.0,<1.8"})
