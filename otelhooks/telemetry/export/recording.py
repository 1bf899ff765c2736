"""The `out` folder: OTLP JSON lines, in one file for each process."""

import json
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otelhooks.core.faults import warn_once
from otelhooks.core.version import __version__
from otelhooks.telemetry import names
from otelhooks.telemetry.export import otlp_json
from otelhooks.telemetry.metrics.points import Point
from otelhooks.telemetry.metrics.totals import Totals


class Recording:
    """This process's file in the folder. It is created by the first line that is written."""

    def __init__(self, folder: str, resource: Any, totals: Totals) -> None:
        self.folder = folder
        self._resource = resource
        self._totals = totals
        self._file: int | None = None
        self._torn = False
        self._lock = threading.Lock()
        self._written: dict[Point, int] = {}

    def write_totals(self) -> None:
        """The series that have changed. They are cumulative: a reader takes each one's latest."""
        points, encoded = self._totals.points, []
        for metric in points.metrics():
            series = [(k, p) for k, p in points.of(metric) if self._written.get(p) != p.count]
            self._written.update((point, point.count) for _, point in series)
            if series:
                encoded.append(otlp_json.metric(metric, series, points.started))
        scope = InstrumentationScope(names.SCOPE, __version__)
        if encoded and not self.write(otlp_json.metrics(self._resource, scope, encoded)):
            self._written.clear()

    def write(self, request: otlp_json.Json) -> bool:
        text = json.dumps(request, separators=(",", ":"), ensure_ascii=False)
        line = memoryview(f"{chr(10) * self._torn}{text}\n".encode(errors="replace"))
        with self._lock:
            try:
                self._file = self._open() if self._file is None else self._file
                while line:
                    line = line[os.write(self._file, line) :]
                    self._torn = bool(line)
            except OSError as error:
                warn_once("recording", "otelhooks: can't record in %s: %s", self.folder, error)
                return False
        return True

    def move_to(self, folder: str) -> None:
        if folder != self.folder:
            self.folder = folder
            self.close()
            self._written.clear()

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                os.close(self._file)
            self._file = None

    def _open(self) -> int:
        Path(self.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{os.urandom(4).hex()}.jsonl"
        return os.open(Path(self.folder, name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)


class RecordingWriter:
    """Takes the place of a `Sender` behind an `ExportQueue`, and writes to the recording."""

    complaint = ""

    def __init__(self, recording: Recording, encode: Callable[[Any], otlp_json.Json]) -> None:
        self._recording = recording
        self._encode = encode

    def send(self, batch: Any) -> bool:
        return self._recording.write(self._encode(batch))

    def close(self) -> None:
        pass
