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


@pytest.mark.parametrize("start", ["", "import otelhooks; otelhooks.configure()"])
def test_an_exit_call_that_was_looked_up_before_the_first_event_flushes(programs, receiver, start):
    source = f"""
        {start}
        import os
        def main():
            import otelhooks
            otelhooks.fire_hook("a.b")
            return 7
        os._exit(main())
    """
    (programs.python if start else programs.run)(source, env=receiver.env, status=7)
    assert len(receiver.events()) == 1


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
    assert result.stdout == "True\n"
    assert result.stderr.count("nowhere:Board never applied") == 1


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


def test_os_exit_from_another_thread_leaves_at_once_and_says_what_it_lost(programs, receiver):
    source = """
        import os, otelhooks, threading
        otelhooks.fire_hook("a.b")
        watchdog = threading.Thread(target=os._exit, args=[3])
        watchdog.start()
        watchdog.join(1)
        print("carried on")
    """
    receiver.mood = "hanging"
    done = programs.run(source, env=receiver.env, status=3)
    assert done.stdout == ""
    assert "not exported: 1 " in done.stderr


def test_os_exit_does_not_let_other_threads_run_on_for_long(programs, receiver):
    source = """
        import os, otelhooks, threading
        otelhooks.fire_hook("a.b")
        threading.Timer(1.8, print, ["carried on"]).start()
        os._exit(3)
    """
    receiver.mood = "hanging"
    assert programs.run(source, env=receiver.env, status=3).stdout == ""


def test_an_exit_handler_that_was_registered_before_us_is_heard(programs, receiver):
    source = """
        import atexit
        atexit.register(lambda: otelhooks.fire_hook("a.b"))
        import otelhooks
        otelhooks.configure()
    """
    programs.python(source, env=receiver.env)
    assert len(receiver.events()) == receiver.count("otelhooks.events") == 1


def test_an_event_after_the_applications_provider_has_shut_down_is_counted(programs):
    source = """
        import atexit, otelhooks
        from opentelemetry.sdk.trace import TracerProvider, export
        atexit.register(otelhooks.fire_hook, "a.b")
        provider = TracerProvider()
        provider.add_span_processor(export.BatchSpanProcessor(export.ConsoleSpanExporter()))
        otelhooks.instrument(provider)
    """
    assert programs.python(source).stderr == "otelhooks: not exported: 1 event (shutdown).\n"


def test_an_event_that_a_thread_fires_during_the_last_flush_is_sent(programs, receiver):
    source = """
        import otelhooks, os, threading
        def fire_when_told():
            os.read(0, 1)
            otelhooks.fire_hook("a.late")
            os.write(1, b"fired\\n")
        threading.Thread(target=fire_when_told, daemon=True).start()
        otelhooks.fire_hook("a.early")
    """

    def tell_and_wait(*_):
        if not process.stdin.closed:
            process.stdin.close()
            process.stdout.readline()

    receiver.answer = tell_and_wait
    env = {**receiver.env, "OTEL_BLRP_SCHEDULE_DELAY": "600000"}
    with programs.start(*OTELHOOKS, "run", programs.write(source), env=env) as process:
        process.wait()
    assert [event.name for event in receiver.events()] == ["a.early", "a.late"]


def test_the_last_warning_is_seen_though_the_log_file_has_been_closed(programs, receiver):
    source = """
        import logging, otelhooks
        logging.basicConfig(filename="log", filemode="w")
        otelhooks.fire_hook("a.b")
    """
    receiver.takes = ()
    assert "1 event (export_failed)" in programs.run(source, env=receiver.env).stderr


def test_sigterm_flushes_what_only_a_thread_has_fired(programs, receiver):
    source = """
        import otelhooks, signal, threading
        thread = threading.Thread(target=otelhooks.fire_hook, args=["a.b"])
        thread.start(), thread.join()
        signal.raise_signal(signal.SIGTERM)
    """
    programs.run(source, env=receiver.env, status=-signal.SIGTERM)
    assert len(receiver.events()) == 1


def test_a_thread_of_ours_may_end_when_no_descriptor_is_left(programs):
    source = """
        import ctypes, os, otelhooks, resource
        from otelhooks.runtime.process import threads
        otelhooks.fire_hook("a.b")
        exit_thread = ctypes.CDLL(None).pthread_exit  # As Python does to it, while it exits.
        tasks = os.open("/proc/self/task", os.O_RDONLY)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        before = os.fstat(tasks).st_nlink
        assert threads.start(lambda: exit_thread(None))
        while os.fstat(tasks).st_nlink > before:
            pass
        os._exit(0)
    """
    programs.run(source, "--disable", "sigterm")
