"""Flask's request hooks, context processors and error handlers. Its signals are blinker's.

Flask passes nearly all of them through `ensure_sync` just before it calls them. The methods that
do so can't run on an overlay of the app, since they also send signals, which go by its identity.
"""

import sys
from types import FrameType
from typing import Any

from otelhooks.kit import Integration, Outcome, Receivers, Subscribers, timing_seams

_EVENTS = {
    "preprocess_request": "before_request",
    "process_response": "after_request",
    "do_teardown_request": "teardown_request",
    "do_teardown_appcontext": "teardown_appcontext",
    "update_template_context": "context_processor",
    "handle_http_exception": "errorhandler",
    "handle_user_exception": "errorhandler",
    "handle_exception": "errorhandler",
}
"""Each method of Flask's that calls hooks, and the decorator that adds them."""

_ANSWERS: dict[str, Outcome] = {"werkzeug.exceptions.HTTPException": "allow"}
_subscribers = Subscribers("flask", ["flask"], control_flow=_ANSWERS, keeps_current_span=True)


def _event_of(caller: FrameType | None) -> str | None:
    while caller is not None and caller.f_code.co_name == "ensure_sync":  # A subclass's.
        caller = caller.f_back
    if caller is None or caller.f_globals.get("__name__") != "flask.app":
        return None
    return _EVENTS.get(caller.f_code.co_name)


def _ensure_sync(original: Any) -> Any:
    def ensure_sync(self: Any, func: Any) -> Any:
        if event := _event_of(sys._getframe().f_back):
            func = _subscribers.timed_quickly(_subscribers.counted(event), func)
        return original(self, func)

    return ensure_sync


_APP = "flask.app:Flask"
_SEAMS = [
    *timing_seams(_APP, ensure_sync=_ensure_sync),
    Receivers(
        _APP,
        kept_in="url_value_preprocessors",
        called_by="preprocess_request",
        name="url_value_preprocessor",
        when="self.url_value_preprocessors",
        control_flow=_ANSWERS,
    ),
]

INTEGRATION = Integration("flask", ["flask"], _SEAMS, {"flask": "==3.1.*"})
