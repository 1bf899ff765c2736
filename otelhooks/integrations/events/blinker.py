"""blinker's signals, and so Flask's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from otelhooks.kit import (
    EventSystem,
    Integration,
    called_from,
    field,
    signal_name,
    timing_seams,
    without_stand_ins,
)

# Flask's `abort` raises an `HTTPException`.
_signals = EventSystem("blinker", ["blinker", "flask"], control_flow={"HTTPException": "deny"})


def _receivers_for(original: Any) -> Any:
    def timed(signal: Any, sender: Any) -> Iterator[Any]:
        if not (name := getattr(signal, "name", None)) or _signals.is_private(name):
            name = signal_name(signal, sender)
        return map(_signals.event(name).timed, original(signal, sender))

    def receivers_for(self: Any, sender: Any) -> Any:
        """Only `send` and `send_async` get stand-ins. A program may call this method too."""
        if self.receivers and called_from("blinker.base"):
            return timed(self, sender)
        return original(self, sender)

    return receivers_for


def _given_real_receivers(adapter: Any) -> Any:
    """These libraries' adapters only call a receiver, and with a stand-in we find its slow line."""
    is_plain = str(field(adapter, "__module__")).startswith(("flask.", "quart.", "asgiref."))
    return adapter if is_plain else partial(_signals.adapted, adapter)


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


_SEAMS = timing_seams(
    "blinker.base:Signal", receivers_for=_receivers_for, send=_send, send_async=_send_async
)

INTEGRATION = Integration("blinker", ["blinker"], _SEAMS, {"blinker": "==1.9.*"})
