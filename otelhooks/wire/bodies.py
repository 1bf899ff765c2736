"""Parses a request's JSON body. A large conversation is left unparsed until a hook reads it."""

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
    """The body's top-level keys. Empty if it is not a JSON object.

    In a large body only the settings have their values, and the other keys have None.
    """
    try:
        if len(body) > _SMALL:
            members = _splitter()(body)
            return {k: json.loads(bytes(v)) if k in _SETTINGS else None for k, v in members.items()}
    # msgspec's own error is a ValueError only in its later releases.
    except Exception as error:
        let_through(error)  # msgspec refuses JSON that a server may take, such as a lone surrogate.
    return parsed_or_none(body) or {}


def parsed_or_none(body: bytes) -> Json | None:
    try:
        return parsed(body)
    except (ValueError, RecursionError) as error:
        let_through(error)
        return None


def parsed(body: bytes) -> Json:
    found = json.loads(body, strict=False)
    return found if isinstance(found, dict) else {}


@cache
def _splitter() -> Any:
    """A decoder that splits an object into raw members, ten times as fast as parsing them."""
    import msgspec

    return msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
