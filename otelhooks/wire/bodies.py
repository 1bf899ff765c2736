"""A request's body. Its conversation is parsed only for somebody who reads it."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from otelhooks.core.interrupts import let_through
from otelhooks.wire.formats.answer import Json

_SETTINGS = (
    *("model", "stream", "temperature", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("generationConfig", "generation_config", "inferenceConfig", "options"),
    *("type", "stream_id", "multi_agent"),
)
_SMALL = 4096


def settings_in(body: bytes) -> Mapping[str, Any]:
    """The body's keys, with values at least for its settings. Empty if it is no JSON object."""
    try:
        if len(body) > _SMALL:
            members = _splitter()(body)
            return {k: json.loads(bytes(v)) if k in _SETTINGS else None for k, v in members.items()}
    # msgspec's own error is a ValueError only in its later releases.
    except Exception as error:
        let_through(
            error
        )  # It is stricter than a server may be, as about half of a surrogate pair.
    try:
        return parsed(body)
    except (ValueError, RecursionError) as error:
        let_through(error)
        return {}


def parsed(body: bytes) -> Json:
    found = json.loads(body, strict=False)
    return found if isinstance(found, dict) else {}


@cache
def _splitter() -> Any:
    """Finds where each member of an object ends, ten times as fast as parsing them would."""
    import msgspec

    return msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
