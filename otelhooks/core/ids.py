"""Random ids for spans, traces and operations.

They don't come from the `random` module's shared generator, which a program may have seeded. Nor
does each come from `os.urandom`, which lets go of the GIL: beside a busy thread, every id would
wait 5 ms to get it back.
"""

import os
import time
from functools import lru_cache
from random import Random


def random_id(bits: int) -> int:
    """A number of up to `bits` bits, and never 0. It is not fit for a secret."""
    return _generator(os.getpid(), time.time_ns() // 10**9).getrandbits(bits) or 1


@lru_cache(maxsize=1)
def _generator(process: int, second: int) -> Random:
    """Seeded anew for each process and second, so that a fork or a restored snapshot differs."""
    return Random()
