"""Running totals for the summary at exit. They need no SDK and no backend."""

import threading
from collections import Counter
from dataclasses import astuple, dataclass
from typing import Any

from otelhooks.core.probes import Outcome
from otelhooks.core.subscriptions import Subscriber

MAX_NAMES = 1000
OTHER = "(other)"
_OTHER_SUBSCRIBER = Subscriber(OTHER, OTHER)


@dataclass(slots=True)
class Calls:
    count: int = 0
    slow: int = 0
    errors: int = 0
    denials: int = 0
    seconds: float = 0.0
    longest: float = 0.0


class Tally:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self.events: Counter[str] = Counter()
        self.calls: dict[Subscriber, Calls] = {}
        self.drops: Counter[tuple[str, str]] = Counter()

    def event(self, name: str) -> None:
        with self._lock:
            self.events[name if name in self.events or len(self.events) < MAX_NAMES else OTHER] += 1

    def call(self, subscriber: Subscriber, outcome: Outcome, seconds: float, slow: bool) -> None:
        with self._lock:
            calls = self.calls.get(subscriber) or self._new(subscriber)
            calls.count += 1
            calls.slow += slow
            calls.errors += outcome in ("error", "timeout")
            calls.denials += outcome in ("deny", "block")
            calls.seconds += seconds
            calls.longest = max(calls.longest, seconds)

    def drop(self, item: str, reason: str, count: int) -> None:
        with self._lock:
            self.drops[item, reason] += count

    def to_json(self) -> dict[str, Any]:
        return {
            "events": dict(self.events),
            "calls": [[who, astuple(calls)] for who, calls in dict(self.calls).items()],
            "drops": list(dict(self.drops).items()),
        }

    def add_json(self, other: dict[str, Any]) -> None:
        """Take in what a child process counted."""
        self.events.update(other["events"])
        self.drops.update({tuple(key): count for key, count in other["drops"]})
        for who, numbers in other["calls"]:
            mine, theirs = self.calls.setdefault(Subscriber(*who), Calls()), Calls(*numbers)
            mine.count += theirs.count
            mine.slow += theirs.slow
            mine.errors += theirs.errors
            mine.denials += theirs.denials
            mine.seconds += theirs.seconds
            mine.longest = max(mine.longest, theirs.longest)

    def _new(self, subscriber: Subscriber) -> Calls:
        key = subscriber if len(self.calls) < MAX_NAMES else _OTHER_SUBSCRIBER
        return self.calls.setdefault(key, Calls())


tally = Tally()
