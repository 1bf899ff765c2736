"""`import otelhooks.auto` is `configure()`, except that only `hooks` can stop the program."""

from otelhooks import wiring as _wiring
from otelhooks.core.faults import contained as _contained

_contained(_wiring.start)({}, strict=False)
