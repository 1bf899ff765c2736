"""Each job's endings, and how long it waited and ran."""

from collections import Counter, defaultdict

from otelhooks.report.reader import Json, texts
from otelhooks.report.views.durations import Durations
from otelhooks.telemetry import names


class Jobs:
    """Totals by job name, from the `job_started` and `job_completed` events."""

    def __init__(self) -> None:
        self._endings: dict[str, Counter[str]] = defaultdict(Counter)
        self._waits: dict[str, Durations] = defaultdict(Durations)
        self._runs: dict[str, Durations] = defaultdict(Durations)

    def event(self, name: str, attributes: Json) -> None:
        job, status = texts(attributes, names.DATA + "job_name", names.DATA + "status")
        if name == "job_started":
            self._add(self._waits[job], attributes, "wait_ms")
        elif name == "job_completed":
            self._endings[job][status] += 1
            self._add(self._runs[job], attributes, "duration_ms")

    def to_json(self) -> list[Json]:
        rows: list[Json] = [
            {
                "name": job or "(unnamed)",
                "endings": dict(self._endings[job]),
                "wait": self._waits[job].to_json(),
                "run": self._runs[job].to_json(),
            }
            for job in sorted({*self._endings, *self._waits})
        ]
        return sorted(rows, key=lambda row: -row["run"]["total"])

    def _add(self, durations: Durations, attributes: Json, field: str) -> None:
        value = attributes.get(names.DATA + field)
        if isinstance(value, float | int) or str(value).isdecimal():
            durations.values.append(float(str(value)) / 1000)
