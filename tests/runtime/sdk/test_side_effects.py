"""What the plain SDK would do to a program: draw its random numbers, or raise in a race."""

import random
from pathlib import Path

import pytest

from tests.support.receiver import Receiver
from tests.support.timeouts import impatient


@pytest.mark.parametrize("mood", ["well", "failing"])
def test_a_seeded_program_draws_the_same_numbers(programs, protocol, mood):
    source = """
        import otelhooks, random
        from opentelemetry import trace
        otelhooks.add_hook("a.b", id)
        random.seed(1)
        with trace.get_tracer("app").start_as_current_span("request"):
            for _ in range(5):
                otelhooks.fire_hook("a.b")
        print(otelhooks.shutdown(), random.random())
    """
    with Receiver(protocol) as receiver:
        receiver.mood = mood
        done = programs.run(source if mood == "well" else impatient(source), env=receiver.env)
    assert (receiver.refusals > 0) == (mood == "failing")
    assert done.stdout == f"{mood == 'well'} {random.Random(1).random()}\n"


def test_threads_may_race_to_create_an_instrument(programs, receiver):
    source = (Path(__file__).parent / "programs" / "racing_instruments.py").read_text()
    assert programs.run(source, env=receiver.env).stdout == "2\n"
