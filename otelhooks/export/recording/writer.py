"""What one process records: OTLP JSON lines, in a file of its own or in the shared parts."""

import json
import os
import time
from pathlib import Path
from typing import Any

from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otelhooks.core import unpatched
from otelhooks.core.faults import warn_once
from otelhooks.core.version import __version__
from otelhooks.export.otlp import json_lines
from otelhooks.export.recording.disk import append, is_there_room, size_of
from otelhooks.export.recording.parts import Parts
from otelhooks.export.sender import ExportReply
from otelhooks.telemetry import names
from otelhooks.telemetry.metrics.histogram import Histogram
from otelhooks.telemetry.metrics.points import Labels
from otelhooks.telemetry.metrics.totals import Totals

MAX_LINE = 32 * 2**20
"""The longest line that we write: half of the longest that the report reads."""
_NO_ROOM = "otelhooks: the disk of %s is nearly full, so recording stops until there is room"


class Recording:
    """Writes spans, logs and the metrics that have changed.

    In a file of its own the metrics are cumulative. In parts they are deltas, so that those of a
    part that is dropped can be added to the folder's totals.
    """

    def __init__(self, resource: Any, totals: Totals) -> None:
        self._name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{os.urandom(4).hex()}.jsonl"
        self._resource = resource
        self._totals = totals
        self._lock = unpatched.RLock()
        self._folder = Path()
        self._parts: Parts | None = None
        self._size = 0
        self._written: dict[tuple[names.Metric, Labels], Histogram] = {}
        """Our baseline: each series' total when it was last written."""
        self._written_at = totals.points.started

    def move_to(self, folder: str, max_bytes: int | None) -> None:
        """Record in `folder` from now on. An earlier `max_bytes` holds until the folder changes."""
        with self._lock:
            if Path(folder) != self._folder:
                self._folder, self._parts, self._written = Path(folder), None, {}
            if max_bytes is not None:
                self._parts = Parts(self._folder, max_bytes)

    def write_totals(self) -> None:
        with self._lock:
            self._notice_rotation()
            began = time.time_ns()
            for metric in self._totals.points.metrics():
                self._write_changes(metric)
            self._written_at = began

    def write(self, request: json_lines.Json, is_urgent: bool = False) -> ExportReply:
        """Add a line. It is refused if the disk is nearly full."""
        text = json.dumps(request, separators=(",", ":"), ensure_ascii=False)
        line = f"{text}\n".encode(errors="replace")
        if len(line) > MAX_LINE:
            return ExportReply("too_large", f"a line of a recording has at most {MAX_LINE:,} bytes")
        with self._lock:
            try:
                if not is_there_room(self._folder, len(line), is_urgent):
                    warn_once(self._folder, _NO_ROOM, self._folder)
                    return ExportReply("refused")
                if self._parts is not None:
                    self._parts.append(line)
                else:
                    self._notice_rotation()
                    self._size = append(self._folder / self._name, line)
            except OSError as error:
                warn_once("recording", "otelhooks: can't record in %s: %s", self._folder, error)
                return ExportReply("unreachable")
        return ExportReply("accepted")

    def _write_changes(self, metric: names.Metric) -> None:
        points, is_delta = self._totals.points, self._parts is not None
        start = self._written_at if is_delta else points.started
        changed, encoded = {}, []
        for labels, total in points.series(metric):
            before = self._written.get((metric, labels), Histogram())
            if total.count != before.count:
                changed[metric, labels] = total
                sums = total - before if is_delta else total
                encoded.append(json_lines.point(metric, dict(labels), sums, start))
        if encoded:
            scope = InstrumentationScope(names.SCOPE, __version__)
            request = json_lines.metric(self._resource, scope, metric, encoded, is_delta)
            # The count of drops is how a report learns that the recording has a gap.
            if self.write(request, is_urgent=metric is names.DROPPED).status == "accepted":
                self._written |= changed

    def _notice_rotation(self) -> None:
        """If our file has been rotated or removed, have all the totals written again."""
        if self._parts is None and (size := size_of(self._folder / self._name)) != self._size:
            self._size, self._written = size, {}


class RecordingSender:
    """Takes the place of an OTLP client behind an `ExportQueue`."""

    fork_grace = 0.05

    def __init__(self, recording: Recording, signal: str) -> None:
        self._recording, self._signal = recording, signal

    def send(self, batch: Any, timeout: float) -> ExportReply:
        if self._signal == "logs":
            return self._recording.write(json_lines.logs(batch))
        # An event that the endpoint refused as a log is in the recording already.
        unseen = [span for span in batch if names.RESENT not in (span.attributes or ())]
        return (
            self._recording.write(json_lines.spans(unseen)) if unseen else ExportReply("accepted")
        )

    def cancel(self) -> bool:
        return False

    def close(self) -> None:
        pass
