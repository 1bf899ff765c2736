"""The first event is exported wherever it fires, and whatever interrupts it."""

from pathlib import Path

import pytest

from tests.support.programs import ROOT
from tests.support.timeouts import with_timeouts

PROGRAM = Path(__file__).parent / "programs" / "first_events.py"


@pytest.mark.parametrize(
    "place",
    [
        "in_a_sandbox",
        "in_an_import_hook",
        "in_a_finalizer_while_the_sdk_is_half_imported",
        "in_the_start_up_itself",
        "in_a_signal_handler",
        "without_descriptors",
        "after_an_interrupt",
    ],
)
def test_the_first_work_is_exported_whole(programs, receiver, place):
    done = programs.otelhooks("run", PROGRAM, place, env=receiver.env)
    assert "not exported" not in done.stderr
    events = [event.name for event in receiver.events() if event.name != "a.interrupted"]
    assert events == ["a.b", "before_tool", "after_tool"]
    assert receiver.parent(receiver.span("hook ")).name == "emit a.b"
    assert receiver.parent(receiver.span("execute_tool search")).name == "request"
    assert receiver.count("otelhooks.events", {"otelhooks.event": "a.b"}) == 1
    assert receiver.count("orders") == 1


def test_measuring_on_the_applications_provider_imports_nothing(programs, receiver):
    programs.otelhooks("run", PROGRAM, "in_a_sandbox_with_own_meters", env=receiver.env)
    assert len(receiver.events()) == 3


def test_what_could_never_be_exported_is_said_at_exit(programs, receiver):
    done = programs.otelhooks("run", PROGRAM, "with_a_broken_sdk", env=receiver.env)
    assert "3 events (not_started)" in done.stderr and "4 spans (not_started)" in done.stderr


def test_the_wait_is_bounded_and_the_rest_is_counted(programs, receiver):
    source = """
        import first_events
        with first_events.no_descriptors():
            for _ in range(100):
                first_events.fire_hook("a.loose")
    """
    source = with_timeouts(source, CAPACITY=10)
    programs.run(source, env={**receiver.env, "PYTHONPATH": str(PROGRAM.parent)})
    assert len(receiver.events()) == 5
    assert receiver.dropped()["event", "queue_full"] == 95


def test_a_measurement_that_the_start_up_overtakes_counts_once(programs, receiver):
    source = """
        import sys, first_events, otelhooks

        def start_up_now(frame, event, _):
            if event == "call" and frame.f_code.co_qualname == "Point.add":
                sys.setprofile(None)
                starved.__exit__(None, None, None)
                print(otelhooks.flush())

        (starved := first_events.no_descriptors()).__enter__()
        otelhooks.fire_hook("a.b")
        sys.setprofile(start_up_now)
        otelhooks.fire_hook("a.b")
    """
    done = programs.run(source, env={**receiver.env, "PYTHONPATH": str(PROGRAM.parent)})
    assert done.stdout == "True\n"
    assert receiver.count("otelhooks.events") == 2


@pytest.mark.fault
@pytest.mark.parametrize("handler", ["raises", "fires"])
def test_a_signal_at_any_line_of_the_start_up_loses_no_later_event(programs, handler):
    program = PROGRAM.with_name("interrupted_starts.py")
    done = programs.command(programs.interpreter, program, handler, env={"PYTHONPATH": str(ROOT)})
    assert "/startup.py" in done.stdout and "/placeholders.py" in done.stdout
