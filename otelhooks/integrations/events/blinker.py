"""blinker's signals, and so Flask's."""

from functools import partial
from typing import Any

from otelhooks.kit import (
    Integration,
    Receivers,
    Subscribers,
    field,
    timing_seams,
    without_stand_ins,
)


def _given_real_receivers(adapter: Any) -> Any:
    """These libraries' adapters only call a receiver, and with a stand-in we find its slow line."""
    is_plain = str(field(adapter, "__module__")).startswith(("flask.", "quart.", "asgiref."))
    return adapter if is_plain else partial(Subscribers.adapted, adapter)


def _send(original: Any) -> Any:
    def send(self: Any, /, *sender: Any, **kwargs: Any) -> Any:
        if adapter := kwargs.get("_async_wrapper"):
            kwargs["_async_wrapper"] = _given_real_receivers(adapter)
        responses = original(self, *sender, **kwargs)
        return responses and without_stand_ins(responses)

    return send


def _send_async(original: Any) -> Any:
    async def send_async(self: Any, /, *sender: Any, **kwargs: Any) -> Any:
        if adapter := kwargs.get("_sync_wrapper"):
            kwargs["_sync_wrapper"] = _given_real_receivers(adapter)
        return without_stand_ins(await original(self, *sender, **kwargs))

    return send_async


_SIGNAL = "blinker.base:Signal"
_SEAMS = [
    Receivers(
        _SIGNAL,
        listed_by="receivers_for",
        event="self.name",
        when="self.receivers",
        built_in=["blinker", "flask"],
        control_flow={"werkzeug.exceptions.HTTPException": "deny"},  # From Flask's `abort`.
    ),
    *timing_seams(_SIGNAL, send=_send, send_async=_send_async),
]

INTEGRATION = Integration("blinker", ["blinker"], _SEAMS, {"blinker": "==1.9.*"})
