"""ADK's callbacks and plugins."""

from functools import partial
from typing import Any

from otelhooks.kit import LibraryHooks, Seam, Verdict, field

_hooks = LibraryHooks("google_adk", built_in=["google.adk"])


def _time(name: str, callback: Any) -> Any:
    judge = partial(_judge, name)
    return _hooks.timed(name, callback, judge, is_frequent=name == "on_event_callback")


def _judge(name: str, answer: Any, _: BaseException | None) -> Verdict | None:
    """A `before_` callback that returns a value denies: ADK uses that, and skips the call."""
    if answer is None or not name.startswith("before_"):
        return None
    error = answer.get("error") if isinstance(answer, dict) else None
    return Verdict("deny", error)


def _run_callbacks(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    kind = field(kwargs.get("callback_type"), "name")
    name = f"{kind.lower()}_callback" if kind else "callback"
    return wrapped([_time(name, callback) for callback in args[0]], *args[1:], **kwargs)


_CALLBACKS = "google.adk.utils._callback_pipeline"
SEAMS = [
    Seam(_CALLBACKS, "_run_callbacks", _run_callbacks, everywhere=True),
    _hooks.overrides("google.adk.plugins.base_plugin:BasePlugin", r"\w+_callback", _time),
]
