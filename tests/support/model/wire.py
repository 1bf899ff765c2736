"""What several formats share: plain questions, and the ways to frame a stream."""

import json
import struct
import zlib

from otelhooks.testing.harness.chat import ScriptStream
from otelhooks.testing.harness.script import ScriptQuestion, ScriptTurn

VECTOR = [0.25, 0.5, 0.75]
"""The embedding of any text."""


def plain_question(model, *texts):
    """A request that has only text: a text completion, or embeddings."""
    return ScriptQuestion(model, [ScriptTurn(True, str(text)) for text in texts])


def listed(value):
    return value if isinstance(value, list) else [value]


def named_events(events):
    frames = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]
    return ScriptStream("text/event-stream", frames)


def json_lines(events):
    return ScriptStream("application/x-ndjson", [f"{json.dumps(e)}\n".encode() for e in events])


def amazon_events(events):
    """AWS's binary event stream, from pairs of a type and a payload."""
    return ScriptStream("application/vnd.amazon.eventstream", [_amazon_frame(*e) for e in events])


def _amazon_frame(kind, payload):
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    string = 7
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", string, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps({**payload, "p": "abcdefgh"}).encode()  # Bedrock pads each event.
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    return _with_checksum(_with_checksum(prelude) + headers + body)


def _with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))
