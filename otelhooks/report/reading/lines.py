"""Parses the new lines of a recording's files into items."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from otelhooks.report.reading import events, files, genai, metrics, otlp, spans
from otelhooks.report.reading.items import Item


class ProcessItems(msgspec.Struct, array_like=True, gc=False):
    """The items that one process sent, all of one signal."""

    service: str
    process: str
    items: list[Item]


class ParsedLine(msgspec.Struct, array_like=True, gc=False):
    """One parsed line.

    It is `torn` if it is still being written. Offsets are as in `files.Line`.
    """

    file: int
    start: int
    end: int
    on_disk: int
    state: Literal["readable", "blank", "skipped", "torn"]
    batches: list[ProcessItems]


_parsed_line_from = msgspec.msgpack.Decoder(ParsedLine).decode


def read(unread: list[tuple[Path, int]]) -> Iterator[ParsedLine]:
    """Parse each file from its offset on. `Read.file` is the file's position in `unread`."""
    for number, (file, offset) in enumerate(unread):
        with suppress(FileNotFoundError):  # It has just been dropped.
            for line in files.lines(file, offset):
                found = ParsedLine(number, line.start, line.end, line.on_disk, "blank", [])
                try:
                    if line.text and not line.text.isspace():
                        found.state = "readable"
                        found.batches = [*map(_from_process, otlp.batches(line.text))]
                except otlp.MALFORMED:
                    found.state = "skipped" if line.is_whole else "torn"
                yield found


def _from_process(batch: otlp.ResourceBatch) -> ProcessItems:
    items: list[Item] = []
    for scoped in batch.scopes():
        for span in scoped.spans:
            items.append(item := spans.item_of(span))
            if span.events:
                span_role = "" if item.labels.is_foreign else item.labels.role
                _add_events(items, span.events, span.trace_id, span.span_id, span_role)
        for log in scoped.log_records:
            _add_events(items, (log,), log.trace_id, log.span_id, "")
        items += metrics.items_of(batch, scoped)
    attributes = otlp.attributes(batch.resource.attributes)
    process = f"{attributes.get('service.instance.id', '')} {attributes.get('process.pid', '')}"
    return ProcessItems(attributes.get("service.name", ""), process, items)


def _add_events(
    items: list[Item], found: tuple[otlp.EventRecord, ...], trace: str, span: str, span_role: str
) -> None:
    """Add the events' items.

    `span_role` is the role of the span that they are on, if it is ours.
    """
    for event in found:
        if item := events.item_of(event, trace, span):
            items.append(item)
            if (name := item.labels.event) in genai.ENDINGS and genai.ENDINGS[name] != span_role:
                items += genai.ending(item, otlp.attributes(event.attributes))


def read_ahead(unread: list[tuple[Path, int]]) -> Iterator[ParsedLine]:
    """Like `read`, in a second process, which parses the next lines while this one stores."""
    # The child gets exactly our `sys.path`, so that it runs this same code. It has a session of its
    # own, so that Ctrl-C doesn't reach it. It ends when its pipe closes.
    start = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as it; it.serve_parent()"
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-I", "-c", start],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        pipesize=2**20,
        start_new_session=True,
    ) as reader:
        assert reader.stdin and reader.stdout
        with reader.stdin:
            pickle.dump(unread, reader.stdin)
        try:
            while (reply := pickle.load(reader.stdout)) is not None:
                if isinstance(reply, Exception):
                    raise reply
                yield _parsed_line_from(reply)
        except (EOFError, pickle.UnpicklingError):
            raise ChildProcessError("the process that read the recording has died") from None


def serve_parent() -> None:
    """The child's side: send each parsed line, and then None or the exception that stopped it."""
    out, ending = sys.stdout.buffer, None
    try:
        for line in read(pickle.load(sys.stdin.buffer)):
            pickle.dump(msgspec.msgpack.encode(line), out)
    except Exception as error:
        ending = error
    pickle.dump(ending, out)
