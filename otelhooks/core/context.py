"""Setting, carrying and restoring context variables, of which each thread and task has its own."""

from contextvars import Context, ContextVar, copy_context
from typing import TypeVar

from otelhooks.core import probes
from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import current_operation
from otelhooks.core.interrupts import suppress

T = TypeVar("T")


def context_to_carry() -> Context:
    """A copy of the context, for what we run in another task or thread on the caller's behalf.

    Whether a generator's operation is current depends on who asks, so that is settled here.
    """
    context, operation = copy_context(), current_operation.get()
    if operation is not None and operation.holds is not None:
        context.run(operation.settle)
    return context


def put_back(before: Context) -> None:
    """Give our context variables, and the current span, the values that they had in `before`.

    An interrupt can land as a `with` block begins or ends, and then the block undoes nothing.
    """
    for variable in copy_context():
        if variable.name.startswith("otelhooks"):
            with suppress(LookupError):  # It had no value, and has no default.
                variable.set(before.copy().run(variable.get))
    if probes.active is not None:
        probes.active.put_back(before)


@block
def holding(variable: ContextVar[T], value: T) -> Steps[None]:
    """Give a context variable this value for the length of the block."""
    token = variable.set(value)
    yield
    variable.reset(token)
