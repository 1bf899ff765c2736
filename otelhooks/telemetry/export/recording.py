"""The `out` folder: OTLP JSON lines, in one file for each process."""

import json
import os
import time
from pathlib import Path
from typing import Any

from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otelhooks.core import unpatched
from otelhooks.core.faults import warn_once
from otelhooks.core.version import __version__
from otelhooks.telemetry import names
from otelhooks.telemetry.export.otlp import json_lines
from otelhooks.telemetry.export.sender import Reply
from otelhooks.telemetry.metrics.points import Point
from otelhooks.telemetry.metrics.totals import Totals

MAX_LINE = 32 * 2**20
"""Half of what the report reads."""


class Recording:
    """This process's file in the folder.

    It is opened for each line. So it is made anew if it has been removed or rotated, and we hold
    no descriptor that the program could close and reuse for a file of its own.
    """

    def __init__(self, folder: str, resource: Any, totals: Totals) -> None:
        self.folder = folder
        self._name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{os.urandom(4).hex()}.jsonl"
        self._resource = resource
        self._totals = totals
        self._lock = unpatched.RLock()
        self._size = 0
        self._written: dict[Point, int] = {}

    def write_totals(self) -> None:
        """The series that have changed. They are cumulative: a reader takes each one's latest."""
        points, scope = self._totals.points, InstrumentationScope(names.SCOPE, __version__)
        with self._lock:
            self._notice_rotation()
            for metric in points.metrics():
                series = [(k, p) for k, p in points.of(metric) if self._written.get(p) != p.count]
                if not series:
                    continue
                counts = {point: point.count for _, point in series}
                encoded = json_lines.metric(metric, series, points.started)
                reply = self.write(json_lines.metrics(self._resource, scope, [encoded]))
                if reply.verdict == "accepted":
                    self._written |= counts

    def write(self, request: json_lines.Json) -> Reply:
        text = json.dumps(request, separators=(",", ":"), ensure_ascii=False)
        line = f"{text}\n".encode(errors="replace")
        if len(line) > MAX_LINE:
            return Reply("too_large", f"a line of a recording has at most {MAX_LINE:,} bytes")
        with self._lock:
            try:
                self._notice_rotation()
                self._append(line)
            except OSError as error:
                warn_once("recording", "otelhooks: can't record in %s: %s", self.folder, error)
                return Reply("unreachable")
        return Reply("accepted")

    def _notice_rotation(self) -> None:
        """A file that is not as we left it needs all the totals again."""
        try:
            size = os.path.getsize(Path(self.folder, self._name))
        except OSError:
            size = 0
        if size != self._size:
            self._size, self._written = size, {}

    def _append(self, line: bytes) -> None:
        Path(self.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(Path(self.folder, self._name), "ab", buffering=0, opener=_privately) as file:
            size, rest = file.tell(), memoryview(line)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError:  # The disk is full. Leave no half of a line.
                file.truncate(size)
                raise
        self._size = size + len(line)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class RecordingSender:
    """Takes the place of an OTLP client behind an `ExportQueue`."""

    fork_grace = 0.05

    def __init__(self, recording: Recording, signal: str) -> None:
        self._recording, self._signal = recording, signal

    def send(self, batch: Any, timeout: float) -> Reply:
        if self._signal == "logs":
            return self._recording.write(json_lines.logs(batch))
        # An event that the endpoint refused as a log is in the recording already.
        unseen = [span for span in batch if names.RESENT not in (span.attributes or ())]
        return self._recording.write(json_lines.spans(unseen)) if unseen else Reply("accepted")

    def cancel(self) -> bool:
        return False

    def close(self) -> None:
        pass
