"""An integration that the program can notice, to install beside the built-in one for blinker."""

import functools

from otelhooks.kit import Integration, Seam

_wrappers = {}


def connect(wrapped, signal, args, kwargs):
    """Leaves a wrapper in the library, never lets go of the subscriber, and drops its result."""
    (receiver,) = args

    @functools.wraps(receiver)
    def wrapper(*args):
        receiver(*args)

    wrapper.__name__ = "wrapper"
    return wrapped(_wrappers.setdefault(receiver, wrapper))


def disconnect(wrapped, signal, args, kwargs):
    return wrapped(_wrappers[args[0]])


SEAMS = [
    Seam("blinker:Signal", "connect", connect),
    Seam("blinker:Signal", "disconnect", disconnect),
]
INTRUSIVE = Integration("intrusive", packages=["blinker"], seams=SEAMS)
