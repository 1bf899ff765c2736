"""ADK's callbacks and plugins."""

from typing import Any

from otelhooks.kit import Hooks, Verdict, field


def _callback_name(callback_type: Any) -> str:
    kind = field(callback_type, "name")
    return f"{kind.lower()}_callback" if kind else "callback"


def _options(name: str, _: Any) -> dict[str, Any]:
    judge = _judge if name.startswith("before_") else None
    return {"judge": judge, "is_frequent": name == "on_event_callback"}


def _judge(answer: Any, _: BaseException | None) -> Verdict | None:
    """A `before_` callback that returns a value denies: ADK uses that, and skips the call."""
    if answer is None:
        return None
    return Verdict("deny", answer.get("error") if isinstance(answer, dict) else None)


SEAMS = [
    Hooks(
        "google.adk.utils._callback_pipeline",
        passed_as="callbacks",
        called_by="_run_callbacks",
        event=_callback_name,
        built_in="google.adk",
        options=_options,
    ),
    Hooks(
        "google.adk.plugins.base_plugin:BasePlugin",
        methods=r"\w+_callback",
        built_in="google.adk",
        options=_options,
    ),
]
