"""Splits an answer's bytes into events, and undoes their compression.

An answer is one JSON document, or has an event on each line, or is in AWS's binary frames.
"""

import base64
import json
import struct
import zlib
from collections.abc import Callable
from functools import cache, reduce
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from otelhooks.core.interrupts import let_through

Frame = tuple[bytes, Any]
"""Some bytes of an answer, and the event in them or None. Joined, the frames are the answer."""

END = {"type": "end of the stream"}
"""The event of `data: [DONE]`."""

_decode = json.JSONDecoder(strict=False).decode


class Framing:
    """The framing of one JSON document, which is an event or a list of events."""

    is_stream = False

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        """Add `data`, and return the frames that it completes."""
        self._rest += data
        return []

    def waiting(self) -> int:
        """How many bytes are in no frame yet."""
        return len(self._rest)

    def take_rest(self) -> bytes:
        """Remove and return the bytes that are in no frame yet."""
        rest, self._rest = bytes(self._rest), bytearray()
        return rest

    def finish(self) -> list[Frame]:
        """The answer has ended. Return its last frames."""
        if not (rest := self.take_rest()).strip():
            return [(rest, None)]
        try:
            return [(rest, json.loads(rest, strict=False))]
        except ValueError as error:  # A stream under the wrong content type.
            let_through(error)
            lines = Lines()
            return lines.feed(rest) + lines.finish()

    def rewritten(self, frame: bytes, event: Any) -> bytes:
        """`frame`, with another event in it."""
        lines = frame.splitlines(keepends=True)
        head = b"".join(line for line in lines if line.startswith((b"event:", b"id:")))
        prefix = b"data: " if any(line.startswith(b"data:") for line in lines) else b""
        return head + prefix + json.dumps(event).encode() + frame[len(frame.rstrip(b"\r\n")) :]


class Lines(Framing):
    """Server-sent events, or one JSON object per line. An event is complete when its line is."""

    is_stream = True

    def __init__(self) -> None:
        super().__init__()
        self._head = b""
        """The lines since the last frame: an event's name, or data that continues on the next."""
        self._data = b""

    def feed(self, data: bytes) -> list[Frame]:
        if b"\n" not in data and b"\r" not in data:
            return super().feed(data)
        if self._rest:
            data = super().take_rest() + data
        lines = data.splitlines(keepends=True)
        if not data.endswith((b"\n", b"\r")):
            self._rest += lines.pop()
        return [frame for line in lines if (frame := self._frame(line))]

    def waiting(self) -> int:
        return len(self._head) + len(self._rest)

    def take_rest(self) -> bytes:
        head, self._head, self._data = self._head, b"", b""
        return head + super().take_rest()

    def finish(self) -> list[Frame]:
        return [self._frame(super().take_rest()) or (self.take_rest(), None)]

    def _frame(self, line: bytes) -> Frame | None:
        if line == b"\n" and not self._head:
            return line, None
        event, frame = None, self._head + line
        if line.startswith((b"data:", b"{")):
            self._data += line.removeprefix(b"data:")
            try:
                event = _decode(self._data.decode(errors="replace"))
            except ValueError as error:
                let_through(error)
                event = END if self._data.strip() == b"[DONE]" else None
        if event is None and line.strip() and self._is_continued(line):
            self._head = frame
            return None
        self._head = self._data = b""
        return frame, event

    def _is_continued(self, line: bytes) -> bool:
        return line.startswith((b"event:", b"id:")) or self._data.lstrip()[:1] in (b"{", b"[")


class JsonLines(Framing):
    """A file with a JSON object on each line. Any other kind of file passes unread."""

    _is_json: bool | None = None

    def feed(self, data: bytes) -> list[Frame]:
        if self._is_json is None and data.strip():
            self._is_json = data.lstrip().startswith(b"{")
        if not self._is_json:
            return [(data, None)]
        self._rest += data
        if b"\n" not in data:
            return []
        *lines, rest = self.take_rest().split(b"\n")
        self._rest += rest
        return [self._frame(line + b"\n") for line in lines]

    def finish(self) -> list[Frame]:
        return [self._frame(self.take_rest())]

    def _frame(self, line: bytes) -> Frame:
        try:
            return line, _decode(line.decode(errors="replace"))
        except ValueError as error:
            let_through(error)
            return line, None


class AwsEvents(Framing):
    """Each frame has its length, its headers' length, a checksum, headers, JSON and a checksum."""

    is_stream = True

    def feed(self, data: bytes) -> list[Frame]:
        rest, frames = self._rest, []
        rest += data
        while len(rest) >= 16 and len(rest) >= (length := max(int.from_bytes(rest[:4]), 16)):
            frame = bytes(rest[:length])
            del rest[:length]
            frames.append((frame, self._event(frame)))
        return frames

    def finish(self) -> list[Frame]:
        return [(self.take_rest(), None)]

    def rewritten(self, frame: bytes, event: Any) -> bytes:
        headers, kind = self._headers(frame), self._header(frame, b":event-type")
        if kind == "chunk":
            event = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        elif kind is None:
            return frame
        payload = json.dumps(event if kind == "chunk" else event[kind]).encode()
        lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        message = lengths + zlib.crc32(lengths).to_bytes(4) + headers + payload
        return message + zlib.crc32(message).to_bytes(4)

    def _event(self, frame: bytes) -> Any:
        if (kind := self._header(frame, b":event-type")) is None:
            return {"error": self._header(frame, b":exception-type") or "error"}
        payload = json.loads(frame[12 + len(self._headers(frame)) : -4] or b"{}")
        # A chunk of InvokeModel holds an event in the model's own format.
        return (
            json.loads(base64.b64decode(payload["bytes"])) if kind == "chunk" else {kind: payload}
        )

    def _headers(self, frame: bytes) -> bytes:
        return frame[12 : 12 + int.from_bytes(frame[4:8])]

    def _header(self, frame: bytes, name: bytes) -> str | None:
        """A header that is text: its name, the type 7, a length of two bytes, and the value."""
        _, found, rest = self._headers(frame).partition(bytes([len(name)]) + name + b"\x07")
        return rest[2 : 2 + int.from_bytes(rest[:2])].decode() if found else None


def framing_for(content_type: str, is_asked_to_stream: bool) -> Framing:
    if "amazon.eventstream" in content_type:
        return AwsEvents()
    is_in_lines = any(name in content_type for name in ("event-stream", "ndjson", "jsonl"))
    return (
        Lines() if is_in_lines or (is_asked_to_stream and "json" not in content_type) else Framing()
    )


def decoder_for(encodings: str) -> Callable[[bytes], bytes]:
    """A function that undoes a `Content-Encoding`.

    The package for it is installed, or the client would not have accepted that encoding.
    """
    steps = [_decoder(name.strip()) for name in encodings.split(",")[::-1]]
    return lambda data: reduce(lambda part, step: part and step(part), steps, data)


def _decoder(encoding: str) -> Callable[[bytes], bytes]:
    if encoding in ("gzip", "x-gzip", "deflate"):
        return _multi_member_decoder(_inflater)
    if encoding == "zstd":
        return _multi_member_decoder(_zstd)
    if encoding == "br":
        return _first_installed("brotli", "brotlicffi").Decompressor().process  # type: ignore[no-any-return]
    return bytes


def _multi_member_decoder(start: Callable[[bytes], Any]) -> Callable[[bytes], bytes]:
    """Decodes compressed members in a row: a server may compress each piece by itself."""
    member: Any = None

    def decode(data: bytes) -> bytes:
        nonlocal member
        parts = []
        while data:
            if member is None or member.eof:
                member = start(data)
            parts.append(member.decompress(data))
            data = member.unused_data if member.eof else b""
        return b"".join(parts)

    return decode


def _inflater(data: bytes) -> Any:
    """Some servers send `deflate` with neither gzip's header nor zlib's."""
    has_header = data[0] == 0x1F or data[0] & 0x0F == zlib.DEFLATED
    return zlib.decompressobj(32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)


def _zstd(_: bytes) -> Any:
    zstd = _first_installed("compression.zstd", "backports.zstd", "zstandard").ZstdDecompressor()
    return zstd.decompressobj() if hasattr(zstd, "decompressobj") else zstd


@cache
def _first_installed(*modules: str) -> Any:
    installed = (name for name in modules if find_spec(name.partition(".")[0]) and find_spec(name))
    return import_module(next(installed, modules[0]))
