"""Which line to blame, when a subscriber's slow calls were not all seen at the same one."""

import re
import sysconfig
from collections import Counter

from otelhooks.telemetry.slow_calls.explanation import Details

_MAX_PLACES = 50
_NONE = Details()

# Match the usual folder names too, since a recording may come from another machine.
_LIBRARY = re.compile(
    rf"<|{re.escape(sysconfig.get_path('stdlib'))}[/\\]"
    r"|.*[/\\]((site|dist)-packages|lib/python3\.\d+t?)[/\\]"
    # An ORM is never the line to change, even if it is installed beside the program's own code.
    r"|.*[/\\](asgiref|django[/\\](db|utils)|sqlalchemy[/\\](engine|ext|orm|sql|util))[/\\]"
)


def is_in_library(path: str) -> bool:
    return _LIBRARY.match(path) is not None


class Places:
    """Counts one subscriber's slow calls by their line and cause."""

    def __init__(self) -> None:
        self.seen: dict[tuple[str, str], tuple[int, float, Details]] = {}
        """For each line and cause: how many calls, and the time and details of the longest."""

    def add(
        self, place: str, cause: str, seconds: float, calls: int = 1, details: Details = _NONE
    ) -> None:
        if (place, cause) in self.seen or len(self.seen) < _MAX_PLACES:
            so_far, longest, its_details = self.seen.get((place, cause), (0, 0.0, _NONE))
            self.seen[place, cause] = (
                so_far + calls,
                *max((longest, its_details), (seconds, details)),
            )

    def usual(self) -> tuple[str, str]:
        """The line on which most calls agree, in the user's code if any is, and its usual cause.

        Each call has one vote however long it took, since the longest is often unlike the rest:
        the first, say, which imported something.
        """
        seen = dict(self.seen)
        votes: Counter[str] = Counter()
        for (place, _), (calls, _, _) in seen.items():
            votes[place] += calls

        def rank(found: tuple[str, str]) -> tuple[object, ...]:
            place, cause = found
            return bool(place), not is_in_library(place), bool(cause), votes[place], seen[found]

        return max(seen, key=rank, default=("", ""))
