"""The files of a recording, which may still be growing."""

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

MAX_LINE = 64 * 2**20
_SUFFIXES = (".jsonl", ".json", ".ndjson")
_DAMAGED_GZIP = (EOFError, gzip.BadGzipFile, zlib.error)
_SAMPLE = 4096


class Line(NamedTuple):
    """One line. `start` and `end` are offsets after decompression, and `on_disk` before it."""

    text: bytes
    start: int
    end: int
    on_disk: int
    is_whole: bool


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() else []
    named = (f for f in path.iterdir() if f.name.lower().removesuffix(".gz").endswith(_SUFFIXES))
    return sorted(file for file in named if file.is_file())


def lines(file: Path, start: int) -> Iterator[Line]:
    """The lines from byte `start` on. Only the last can be incomplete.

    A line longer than `MAX_LINE` is cut short, which makes it unreadable.
    """
    with _open(file) as (stream, on_disk):
        try:
            stream.seek(start)
            while text := stream.readline(MAX_LINE):
                rest = text
                while len(rest) == MAX_LINE and not rest.endswith(b"\n"):
                    rest = stream.readline(MAX_LINE)
                end, is_whole = stream.tell(), rest.endswith(b"\n")
                yield Line(text.removeprefix(codecs.BOM_UTF8), start, end, on_disk.tell(), is_whole)
                if not is_whole:
                    return
                start = end
        except _DAMAGED_GZIP:
            yield Line(b"?", start, start, on_disk.tell(), is_whole=False)


def lines_at(file: Path, starts: list[int]) -> Iterator[bytes]:
    """The lines that begin at these offsets, or none if the file has been deleted since."""
    with suppress(FileNotFoundError, *_DAMAGED_GZIP), _open(file) as (stream, _):
        for start in sorted(starts):
            stream.seek(start)
            yield stream.readline(MAX_LINE).removeprefix(codecs.BOM_UTF8)


def fingerprint(file: Path, size: int) -> int:
    """A checksum of the two ends of the first `size` bytes. Appending doesn't change it."""
    with file.open("rb") as stream:
        head = stream.read(min(size, _SAMPLE))
        stream.seek(max(size - _SAMPLE, 0))
        return zlib.crc32(head + stream.read(min(size, _SAMPLE)))


@contextmanager
def _open(file: Path) -> Iterator[tuple[IO[bytes] | gzip.GzipFile, IO[bytes]]]:
    with open(file, "rb", buffering=2**20) as on_disk:
        is_packed = os.fspath(file).lower().endswith(".gz")
        yield gzip.GzipFile(fileobj=on_disk) if is_packed else on_disk, on_disk
