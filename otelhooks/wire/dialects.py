"""Which WebSockets go to a model, and in which protocol.

A path alone doesn't tell, since any service may have a `/realtime`. A message must fit too. Behind
a gateway the path may be anything, and then only the first message can tell.
"""

import re

from otelhooks.core.interrupts import let_through
from otelhooks.wire import bodies
from otelhooks.wire.formats.answer import member
from otelhooks.wire.formats.dialect import Dialect
from otelhooks.wire.formats.live import GeminiLive
from otelhooks.wire.formats.realtime import Realtime, ResponsesSocket

_GEMINI = "BidiGenerateContent"
_UNREAD = "BidiGenerateMusic|/v1[a-z0-9]*/interactions/live$"
_RESPONSES = "/responses/?$"
_REALTIME = "/realtime(?:/translations)?/?$|/live/sessions(?:/[^/]+/(?:attach|fork))?/?$"
_OPENAI_TYPES = (
    *("response.", "content_part_buffer.", "conversation.item.", "input_audio_buffer."),
    *("session.", "transcription_session.", "decision."),
)

may_go_to_a_model = re.compile("|".join((_GEMINI, _UNREAD, _RESPONSES, _REALTIME))).search
"""Takes a path."""
_may_fit = re.compile(rb'"(?:setup"|session\.|response\.create")').search


def dialect_of(path: str, body: bytes) -> Dialect | None:
    if _GEMINI in path:
        return GeminiLive()
    if re.search(_UNREAD, path):
        return Dialect()
    if not (may_go_to_a_model(path) or _may_fit(body)):
        return None
    try:
        message = bodies.parsed(body)
    except (ValueError, RecursionError) as error:
        let_through(error)
        return None
    kind, session = str(message.get("type")), member(message, "session")
    if may_go_to_a_model(path) and kind.startswith(_OPENAI_TYPES):
        return ResponsesSocket() if re.search(_RESPONSES, path) else Realtime()
    if kind == "response.create" and {"model", "input"} <= message.keys():
        return ResponsesSocket()
    is_realtime = session.get("object") == "realtime.session" or session.get("type") == "realtime"
    if is_realtime or (kind == "session.update" and "instructions" in session):
        return Realtime()
    setup = member(message, "setup") if len(message) == 1 else {}
    has_settings = "model" in setup and setup.keys() & {"generationConfig", "systemInstruction"}
    is_gemini = has_settings or re.search("models/|gemini", str(setup.get("model")))
    return GeminiLive() if is_gemini else None
