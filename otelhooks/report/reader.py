"""Reading OTLP JSON lines, as `--out` and the Collector's file exporter write them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Progress = Callable[[int], object]
"""Told the bytes of each line."""

MALFORMED = (
    ValueError,
    TypeError,
    KeyError,
    AttributeError,
    IndexError,
    OverflowError,
    RecursionError,
)
MAX_LINE = 64 * 2**20

_SUFFIXES = (".jsonl", ".json", ".ndjson")
_ITEMS = {"Spans": "spans", "Logs": "logRecords", "Metrics": "metrics"}


class NothingToReport(Exception):
    """The message says why."""


def files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise NothingToReport(f"there is no folder {path}")
    files = sorted(f for f in path.iterdir() if f.suffix.lower() in _SUFFIXES and f.is_file())
    if not files:
        hint = f"make one with: otelhooks run --out {path} app.py"
        raise NothingToReport(f"{path} holds no recording (*.jsonl, *.json); {hint}")
    return files


def lines(files: list[Path], progress: Progress) -> Iterator[bytes]:
    """A line past `MAX_LINE` comes out cut short, and so is counted as unreadable."""
    for file in files:
        with file.open("rb") as stream:
            while line := stream.readline(MAX_LINE):
                progress(len(line))
                rest = line
                while len(rest) == MAX_LINE and not rest.endswith(b"\n"):
                    rest = stream.readline(MAX_LINE)
                if not line.isspace():
                    yield line


def batches(line: bytes) -> Iterator[tuple[str, Json, list[Json]]]:
    """Each signal, resource and list of items in one line. Raises one of `MALFORMED`."""
    request = json.loads(line)
    signals = [signal for signal in _ITEMS if f"resource{signal}" in request]
    if not signals:
        raise ValueError("not OTLP")
    for signal in signals:
        for resource in request[f"resource{signal}"]:
            for scope in resource.get(f"scope{signal}", ()):
                yield signal, resource.get("resource", {}), scope.get(_ITEMS[signal], [])


def attributes(holder: Json) -> Json:
    """Integers come as the strings that OTLP JSON writes them as."""
    pairs = holder.get("attributes", ())
    return {p["key"]: v[kind] for p in pairs if (v := p.get("value")) for kind in v}


def texts(attributes: Json, *keys: str) -> tuple[str, ...]:
    return tuple(str(attributes.get(key, "")) for key in keys)
