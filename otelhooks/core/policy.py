"""How one event differs from another on its way through the pipeline."""

from typing import Literal, NamedTuple


class Policy(NamedTuple):
    """What an emitter expects of the pipeline. It is fixed when the event is made."""

    decides: bool = False
    """The hooks, and then the approver, reach a decision. Only then is the event exported."""

    denial: Literal["enforced", "sets_cancel", "returned", "ignored"] = "ignored"
    """What comes of a denial: the emitter obeys it, reads it from the payload's `cancel`, hands it
    to its own caller, or never learns of it. A denial that can stop nothing gets a warning."""

    fails_closed: bool = False
    """A hook that crashes denies, unless it was added with `fail_open`."""

    propagates: tuple[type[BaseException], ...] = ()
    """Exceptions of hooks that stop the chain, and are kept for the emitter to raise."""

    skips_guards: bool = False
    """The guards have answered this already, at another seam of the same call."""

    skips_observers: bool = False
    """Observers hear of this at another seam. It is exported here only if the guards deny."""

    in_background: bool = False
    """On a running event loop, the emitter carries on and all subscribers run later."""

    read_only: bool = False
    """It is too late to change the payload. A hook's change is undone, with a warning."""

    programs_own_data: bool = False
    """The program chose these fields itself, so their short strings may be exported."""

    heard_elsewhere: bool = False
    """A library's own subscribers hear it too, and their spans need a parent."""

    is_frequent: bool = False
    """The event is as frequent as tokens. By default, only slow or failed calls get a span."""

    measured_elsewhere: bool = False
    """The event ends a job whose span has already recorded the duration."""


FIRED = Policy(denial="returned", in_background=True, programs_own_data=True)
"""The policy of `fire_hook`."""

QUESTION = Policy(decides=True, denial="enforced", fails_closed=True)
"""The policy of `decide`, and of both ends of an operation."""

NOTICE = Policy(read_only=True)
"""For what an operation or a library reports when it can no longer be changed."""

CHANGE = Policy(in_background=True)
"""For the events of task boards and job queues."""
