"""Times as people type them, in an address or after a flag."""

import re
import time
from datetime import datetime

from otelhooks.report.index.store import END_OF_TIME

_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def seconds_in(text: str) -> float | None:
    match = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+) ?([a-z]+)", text.strip().lower())
    return float(match[1]) * _UNITS[match[2]] if match and match[2] in _UNITS else None


def moment(text: str) -> int:
    """The timestamp in nanoseconds for a time ago, such as "10m", or for a date.

    A date is local unless it has a zone.
    """
    try:
        ago = seconds_in(text)
        at = datetime.fromisoformat(text.strip()).timestamp() if ago is None else time.time() - ago
    except (ValueError, OverflowError):
        raise ValueError(f"give a time such as 10m, 2h or 2026-03-01T14:30, not {text!r}") from None
    return min(max(round(at * 1e6) * 1000, 0), END_OF_TIME)
