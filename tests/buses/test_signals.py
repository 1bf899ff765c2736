"""A bus whose class is a signal, and whose events go by their variables."""

import pytest

from otelhooks.kit.subscribers.stand_ins import MAX_EVENTS

SIGNAL = """
class Signal:
    def __init__(self):
        self.slots = [lambda value: None]

    def emit(self, value):
        for slot in self.slots:
            slot(value)
"""


@pytest.fixture
def events_of(programs, receiver):
    def run(program, **env):
        (programs.folder / "wires.py").write_text(SIGNAL)
        program = f"from wires import Signal\n{program}"
        programs.run(program, "--bus", "wires:Signal", env=receiver.env | env)
        return {p.labels["otelhooks.event"]: p.count for p in receiver.points("otelhooks.events")}

    return run


@pytest.mark.parametrize(("capture", "event"), [("metadata", "alice"), ("none", "emit")])
def test_capture_none_keeps_in_a_variable_that_may_be_named_after_data(events_of, capture, event):
    program = "globals()['alice'] = Signal()\nalice.emit(1)"
    assert events_of(program, OTELHOOKS_CAPTURE=capture) == {f"Signal.{event}": 1}


def test_the_search_for_variables_stops_in_a_program_that_keeps_making_signals(events_of):
    program = (
        "early, late = Signal(), Signal()\n"
        "early.emit(1)\n"
        f"for _ in range({MAX_EVENTS}): Signal().emit(1)\n"
        "early.emit(1), late.emit(1)"
    )
    assert events_of(program) == {"Signal.early": 2, "Signal.emit": MAX_EVENTS + 1}
