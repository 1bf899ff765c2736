"""A session goes through the states that `SessionState` lists."""

import textwrap

SHOWS_STATES = """
import os, otelhooks
from otelhooks import wiring
def show():
    print(wiring._session().state.name)
"""


def states(programs, source, env=None):
    return programs.python(SHOWS_STATES + textwrap.dedent(source), env=env).stdout.split()


def test_a_configured_session_runs_from_its_first_use_and_a_child_waits_anew(programs, receiver):
    source = """
        otelhooks.configure(), show()
        otelhooks.fire_hook("a.b"), show()
        os.wait() if os.fork() else os._exit(show() or 0)
        otelhooks.shutdown(), show()
    """
    assert states(programs, source, receiver.env) == ["READY", "RUNNING", "WAITING", "OFF"]


def test_an_instrumented_session_never_waits_for_providers(programs):
    source = """
        otelhooks.instrument(), show()
        otelhooks.fire_hook("a.b"), show()
        os.wait() if os.fork() else os._exit(show() or 0)
        otelhooks.instrument(), show()
    """
    assert states(programs, source) == ["READY", "RUNNING", "READY", "READY"]


def test_with_nowhere_to_export_the_first_use_ends_the_wait(programs):
    source = """
        otelhooks.configure(), show()
        otelhooks.fire_hook("a.b"), show()
    """
    assert states(programs, source) == ["WAITING", "RUNNING"]
