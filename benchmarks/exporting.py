"""The CPU of a whole process for an exported event, beside the same spans through the SDK."""

import sys

import otelhooks
from benchmarks.timing import best, show
from benchmarks.workers import sdk_tracing, serve, worker
from tests.support.receiver import Receiver

EVENT = "kanban_task_moved"
MOVE = {"task_id": "t1", "from_status": "todo", "to_status": "doing"}
CALLS, ROUNDS = 1000, 15


def ours():
    otelhooks.configure()
    for _ in range(3):
        otelhooks.add_hook(EVENT, lambda event: None)
    serve(otelhooks.flush, fire=lambda: otelhooks.fire_hook(EVENT, MOVE))


def by_hand():
    """A span with the event on it, and one for each subscriber. Unlike ours, it has no metrics."""
    provider = sdk_tracing()
    tracer = provider.get_tracer("by hand")
    subscribers = [(f"subscriber{number}", lambda event: None) for number in range(3)]

    def fire():
        with tracer.start_as_current_span("emit", attributes={"event": EVENT}) as emit:
            emit.add_event(EVENT, {"event": EVENT, "source": "program", **MOVE})
            for name, subscriber in subscribers:
                known = {"event": EVENT, "subscriber": name, "code.function.name": name}
                known |= {"code.file.path": __file__, "code.line.number": 1}
                with tracer.start_as_current_span(name, attributes=known) as span:
                    subscriber(MOVE)
                    span.set_attributes({"outcome": "allow", "slow": False})

    serve(provider.force_flush, fire=fire)


def main():
    with (
        Receiver() as receiver,
        worker(__spec__.name, "ours", receiver.env) as mine,
        worker(__spec__.name, "by_hand", receiver.env) as theirs,
    ):
        found = best(lambda: mine("fire", CALLS), lambda: theirs("fire", CALLS), rounds=ROUNDS)
    batches = (r.scope_spans for sent in receiver.requests("traces") for r in sent.resource_spans)
    assert sum(len(scope.spans) for batch in batches for scope in batch) == 2 * 4 * CALLS * ROUNDS
    show("An exported event with three subscribers", found[0], "the SDK by hand", found[1], 0.8)


if __name__ == "__main__":
    globals()[sys.argv[1] if sys.argv[1:] else "main"]()
