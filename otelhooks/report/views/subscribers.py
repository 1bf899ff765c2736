"""Each subscriber's calls: how long, how they ended, and why the slow ones were slow."""

import re
from collections import Counter
from typing import Any

from otelhooks.report.reader import Json, texts
from otelhooks.report.views.durations import Durations
from otelhooks.telemetry import names
from otelhooks.telemetry.slow_calls.places import Places

ADVICE = {
    names.WAITING: "Give that wait a time-out, or hand it to a queue or a thread.",
    names.COMPUTING: "Do less for each event: cache it, batch it, or move it to another process.",
    names.BLOCKING_LOOP: "Nothing else runs meanwhile. Await the call, or use asyncio.to_thread.",
    names.QUEUED: "No one call is slow. Speed up what is ahead of it, or fire fewer events.",
}

_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)$', re.MULTILINE)


class SubscriberCalls:
    """What the spans and the metrics say of one subscriber. Either may have missed calls."""

    def __init__(self, name: str, location: str) -> None:
        self.name, self.location = name, location
        self.durations = Durations()
        self.waits = Durations()
        self.behind: Counter[str] = Counter()
        self.spanned: Counter[str] = Counter()
        self.counted: Counter[str] = Counter()
        self.slowest: tuple[float, Json] = (0, {})
        self.places = Places()
        self.examples: dict[tuple[str, str], Json] = {}
        """For each line and cause, the attributes of the longest call that was seen there."""
        self.stalled: dict[str, tuple[float, Json]] = {}
        self.recovered: set[str] = set()

    def called(self, seconds: float, attributes: Json) -> None:
        self.durations.values.append(seconds)
        self.spanned[attributes.get(names.OUTCOME, "allow")] += 1
        if names.CALL_ID in attributes:
            self.recovered.add(attributes[names.CALL_ID])
        if attributes.get(names.SLOW):
            self._was_slow(seconds, attributes)

    def stalled_for(self, seconds: float, attributes: Json) -> None:
        call = attributes.get(names.CALL_ID, "")
        if seconds > self.stalled.get(call, (0, {}))[0]:
            self.stalled[call] = (seconds, attributes)

    def to_json(self) -> Json:
        hung = [stall for call, stall in self.stalled.items() if call not in self.recovered]
        spread, outcomes = self.durations.to_json(), self.spanned | self.counted
        seconds, worst = max([self.slowest, *hung], key=lambda call: call[0])
        why = self.examples.get(self.places.usual(), {}) if worst is self.slowest[1] else worst
        cause, behind = why.get(names.CAUSE), None
        if not why and self.behind:
            cause, behind = names.QUEUED, self.behind.most_common(1)[0][0]
        return {
            "name": self.name,
            "location": self.location or None,
            "calls": spread.pop("count") + len(hung),
            **spread,
            "total": spread["total"] + sum(waited for waited, _ in hung),
            "max": max([spread["max"], *(waited for waited, _ in hung)]),
            "errors": outcomes["error"] + outcomes["timeout"],
            "denials": outcomes["deny"] + outcomes["block"],
            "never_returned": len(hung),
            "interrupted": worst.get(names.OUTCOME) in ("cancelled", "timeout"),
            "slow": bool(seconds),
            "cause": cause and str(cause),
            "advice": ADVICE.get(str(cause)),
            "slow_at": why.get(names.SLOW_AT) and str(why[names.SLOW_AT]),
            "stack": _frames(why.get(names.CODE_STACK, "")),
            "queued_behind": behind,
            "max_queue_wait": self.waits.to_json()["max"],
        }

    def _was_slow(self, seconds: float, attributes: Json) -> None:
        if seconds > self.slowest[0]:
            self.slowest = (seconds, attributes)
        place, cause = texts(attributes, names.SLOW_AT, names.CAUSE)
        self.places.add(place, cause, seconds)
        if (seen := self.places.seen.get((place, cause))) and seen[1] == seconds:
            self.examples[place, cause] = attributes


def _frames(stack: Any) -> list[Json]:
    found = _FRAME.findall(str(stack))
    return [{"file": file, "line": int(line), "function": name} for file, line, name in found]
