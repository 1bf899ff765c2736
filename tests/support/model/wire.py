"""What a format is made of: endpoints, and the ways to frame a stream."""

import json
import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

VECTOR = [0.25, 0.5, 0.75]
"""The embedding of any text."""


class Endpoint(NamedTuple):
    path: str
    """A pattern for the end of the path. Its group, if it has one, is the model's name."""
    read: Callable
    """From the body and the model's name to a `Question`."""
    write: Callable
    """From the request and its `Answer` to a JSON value or a `Stream`."""
    charges: str = "input output"
    """The kinds of token that it counts."""


class Stream(NamedTuple):
    content_type: str
    frames: list


def data_events(events, *last, end="\n\n"):
    lines = (*map(json.dumps, events), *last)
    return Stream("text/event-stream", [f"data: {line}{end}".encode() for line in lines])


def named_events(events):
    frames = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]
    return Stream("text/event-stream", frames)


def json_lines(events):
    return Stream("application/x-ndjson", [f"{json.dumps(e)}\n".encode() for e in events])


def amazon_events(events):
    """AWS's binary event stream, from pairs of a type and a payload."""
    return Stream("application/vnd.amazon.eventstream", [_amazon_frame(*e) for e in events])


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
