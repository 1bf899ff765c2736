"""The ways in which a process ends, or seems to."""

import signal

import pytest

from tests.support.firing import FIRES, numbers, start
from tests.support.programs import OTELHOOKS
from tests.support.receiver import Receiver
from tests.support.timeouts import impatient

pytestmark = pytest.mark.fault


@pytest.mark.parametrize(
    ("otherwise", "status"),
    [
        ("pass", 0),
        ("signal.signal(number, previous); signal.raise_signal(number)", -signal.SIGTERM),
    ],
)
def test_a_handler_that_chains_finds_the_default_before_it(programs, receiver, otherwise, status):
    source = f"""
        import otelhooks, signal
        def on_term(number, frame):
            otelhooks.fire_hook("a.b")
            if callable(previous):
                previous(number, frame)
            else:
                {otherwise}
        print(repr(signal.getsignal(signal.SIGTERM)))
        previous = signal.signal(signal.SIGTERM, on_term)
        signal.raise_signal(signal.SIGTERM)
        print("alive")
    """
    without = programs.python(source, status=status)
    assert programs.run(source, env=receiver.env, status=status).stdout == without.stdout
    assert len(receiver.events("a.b")) == 1


def test_events_are_sent_before_an_exec(programs, receiver):
    source = "import os, otelhooks; otelhooks.fire_hook('a.b'); os.execvp('echo', ['echo', 'next'])"
    assert programs.run(source, env=receiver.env).stdout == "next\n"
    assert len(receiver.events()) == 1


def test_telemetry_goes_on_after_an_exec_that_fails(programs, receiver):
    source = """
        import os, otelhooks
        otelhooks.fire_hook("a.before")
        try:
            os.execv(".", ["a folder"])
        except OSError:
            otelhooks.fire_hook("a.after")
    """
    programs.run(source, env=receiver.env)
    assert [len(receiver.events(name)) for name in ("a.before", "a.after")] == [1, 1]
    assert receiver.count("otelhooks.events") == 2


def test_an_exit_handler_may_exec_when_no_thread_can_start(programs, receiver):
    source = """
        import atexit, os, otelhooks, threading
        otelhooks.fire_hook("a.b")
        atexit.register(os.execvp, "echo", ["echo", "next"])
        threading.stack_size(2**46)
    """
    assert programs.run(source, env=receiver.env).stdout == "next\n"
    assert len(receiver.events()) == 1


def test_a_daemon_says_what_it_lost_and_leaves_no_files(programs, tmp_path_factory):
    source = """
        import os, otelhooks, sys
        if os.fork() == 0:
            sys.stdin.read()
            otelhooks.fire_hook("a.b")
    """
    temporary = tmp_path_factory.mktemp("temporary")
    with Receiver() as receiver:
        receiver.mood = "failing"
        env = {**receiver.env, "TMPDIR": str(temporary)}
        with programs.start(*OTELHOOKS, "run", programs.write(impatient(source)), env=env) as top:
            top.wait()
            _, stderr = top.communicate()
    assert "not exported: 1 event (export_failed)" in stderr
    assert list(temporary.iterdir()) == []


def test_a_warning_at_shutdown_is_not_repeated_at_exit(programs, receiver):
    source = "import otelhooks; print(otelhooks.shutdown())"
    result = programs.run(source, "--kanban", "nowhere:Board", env=receiver.env)
    assert (result.stdout, result.stderr.count("nowhere:Board never applied")) == ("True\n", 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_and_is_still_the_exit_status(programs, receiver, number):
    env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
    with start(programs, FIRES, 10, env=env) as process:
        process.send_signal(number)
        assert process.wait() == -number
    assert numbers(receiver) == list(range(10))


def test_the_programs_own_handler_and_an_uncaught_exception_are_kept(programs, receiver):
    source = """
        import otelhooks, signal
        def on_term(*_):
            otelhooks.fire_hook("a.b", {"number": 0})
            raise KeyError("from the handler")
        signal.signal(signal.SIGTERM, on_term)
        signal.raise_signal(signal.SIGTERM)
    """
    assert "from the handler" in programs.run(source, env=receiver.env, status=1).stderr
    assert numbers(receiver) == [0]
