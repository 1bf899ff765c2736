"""A signal does to a program and its workers what it would do without us."""

import signal
from pathlib import Path

import pytest

from tests.support.programs import OTELHOOKS

pytestmark = pytest.mark.fault


@pytest.fixture(autouse=True)
def stuck_module(programs):
    programs.write((Path(__file__).parent / "programs" / "stuck.py").read_text(), "stuck.py")


def terminating(rest, method="fork", library="multiprocessing"):
    """A program in which `terminate(work)` starts a worker, and ends it once it has written."""
    return f"""
    import {library} as library, asyncio, os, otelhooks, select, signal, sqlite3, uvloop
    from stuck import get_stuck, terminate_in
    def terminate(work):
        terminate_in(library.get_context({method!r}), work)
\n{rest}"""


def send_sigterm(programs, rest, env):
    """Run `rest`, which calls `get_stuck(sys.stdout)`, and end it once it has."""
    script = programs.write(terminating(f"    import sys, threading\n    {rest}"))
    with programs.start(*OTELHOOKS, "run", script, env=env) as process:
        assert process.stdout.read(1) == "1"
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
        assert process.stderr.read() == ""


STUCK_IN_A_LOOP = """async def stuck():
        get_stuck(sys.stdout)
    """
PLACES = {
    "plain": "get_stuck(sys.stdout)",
    "asyncio": STUCK_IN_A_LOOP
    + "loop = asyncio.new_event_loop(); loop.add_signal_handler(signal.SIGHUP, print); "
    "loop.run_until_complete(stuck())",
    "uvloop": STUCK_IN_A_LOOP + "uvloop.run(stuck())",
    "trio": STUCK_IN_A_LOOP + "import trio; trio.run(stuck)",
    "gevent": "import gevent.monkey; gevent.monkey.patch_all(ssl=False); "
    "gevent.spawn(get_stuck, sys.stdout).join()",
    "after a handler": "otelhooks.fire_hook('a.first'); signal.signal(15, signal.signal(15, id)); "
    "get_stuck(sys.stdout)",
    "with no descriptors": "otelhooks.fire_hook('a.first'); os.closerange(3, 4096); "
    "get_stuck(sys.stdout)",
    "at exit": "from otelhooks.core import teardown; import atexit; "
    "atexit.unregister(teardown.finish); teardown.until_exit(0, lambda: get_stuck(sys.stdout))",
    "in a thread": "t = threading.Thread(target=get_stuck, args=[sys.stdout]); t.start(); t.join()",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_program_in_a_c_call_flushes_and_dies(programs, receiver, place):
    send_sigterm(programs, PLACES[place], {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "600000"})
    assert len(receiver.events("a.b")) == 1


def test_a_program_with_nothing_to_send_dies_even_in_a_call_that_holds_the_gil(programs):
    send_sigterm(programs, "os.write(1, b'1'); sum(range(10**15))", {})


def test_a_program_with_data_that_holds_the_gil_dies_of_a_second_sigterm(programs):
    source = """
        import ctypes, otelhooks
        otelhooks.fire_hook("a.b")
        c = ctypes.PyDLL(None)  # It holds the GIL, and `map` runs no handler between the calls.
        list(map(c["raise"], [15, 15]))
    """
    assert programs.run(source, status=-signal.SIGTERM).stderr == ""


def test_a_second_sigterm_does_not_cut_the_flush_short(programs, receiver):
    source = "import otelhooks, signal; otelhooks.fire_hook('a.b'); signal.raise_signal(15)"
    receiver.answer = lambda *_: process.terminate()
    env = {**receiver.env, "OTEL_BLRP_SCHEDULE_DELAY": "600000"}
    with programs.start(*OTELHOOKS, "run", programs.write(source), env=env) as process:
        assert process.wait() == -signal.SIGTERM
    assert receiver.count("otelhooks.events") == 1  # Metrics go last.


ONE_SHOT = "c.sysv_signal(15, c.getpid); getattr(c, 'raise')(15)"


@pytest.mark.parametrize("c_code", ["c.signal(15, None)", "c.sysv_signal(15, None)", ONE_SHOT])
def test_what_c_code_does_with_sigterm_is_not_taken_for_ours(programs, c_code):
    source = f"""
        import ctypes, otelhooks, threading
        from otelhooks.runtime.process import sigterm
        otelhooks.fire_hook("a.b")
        c = ctypes.CDLL(None)
        {c_code}
        looks, look = threading.Semaphore(0), sigterm._action
        sigterm._action = lambda: looks.release() or look()
        looks.acquire(), looks.acquire()
    """
    programs.run(source)


def test_sigterm_is_handled_though_a_thread_configured_us(programs, receiver):
    source = """
        import otelhooks, signal, threading
        from otelhooks.core import probes
        def work():
            otelhooks.configure()
            otelhooks.fire_hook("a.b")
            print(type(probes.active).__name__)  # Any other would be slower.
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        signal.raise_signal(signal.SIGTERM)
        print("alive")
    """
    done = programs.python(source, env=receiver.env, status=-signal.SIGTERM)
    assert done.stdout == "TelemetryProbe\n"
    assert len(receiver.events()) == 1


@pytest.mark.parametrize(
    ("library", "method"),
    [
        ("multiprocessing", "fork"),
        ("multiprocessing", "spawn"),
        ("multiprocessing", "forkserver"),
        ("multiprocess", "fork"),
    ],
)
def test_a_worker_in_a_c_call_flushes_and_dies(programs, receiver, library, method):
    rest = """
    if __name__ == "__main__":
        terminate(get_stuck)
    """
    done = programs.run(terminating(rest, method, library), env=receiver.env)
    assert done.stdout == "-15\n"
    assert done.stderr == ""
    assert len(receiver.events("a.b")) == 1


def test_a_worker_that_configures_itself_flushes_and_dies(programs, receiver):
    rest = """
    terminate(lambda pipe: otelhooks.configure() or get_stuck(pipe))
    """
    done = programs.python(terminating(rest), env=receiver.env)
    assert done.stdout == "-15\n"
    assert len(receiver.events("a.b")) == 1


def test_a_worker_that_was_forked_from_a_loop_and_has_run_its_own_dies(programs):
    rest = """
    async def handle_for_a_while():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print)

    async def main():
        terminate(lambda pipe: asyncio.run(handle_for_a_while()) or get_stuck(pipe))

    signal.set_wakeup_fd(os.pipe2(os.O_NONBLOCK)[1])
    asyncio.run(main())
    terminate(get_stuck)
    """
    assert programs.run(terminating(rest)).stdout == "-15\n-15\n"


@pytest.mark.parametrize("runner", ["asyncio", "uvloop"])
def test_a_workers_loop_keeps_its_signals(programs, runner):
    rest = f"""
    async def serve(pipe):
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        os.write(pipe.fileno(), b"1")
        await stop.wait()

    def work(pipe):
        print(signal.set_wakeup_fd(-1))
        {runner}.run(serve(pipe))

    terminate(work)
    """
    assert programs.run(terminating(rest)).stdout == "-1\n0\n"


def test_a_wakeup_descriptor_that_a_worker_set_at_import_stays(programs):
    rest = """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)

    def work(pipe):
        signal.signal(signal.SIGTERM, lambda *_: None)
        os.write(pipe.fileno(), b"1")
        print(os.read(reader, 1)[0])

    if __name__ == "__main__":
        library.set_forkserver_preload([])  # Or Python 3.13 imports this in the server instead.
        terminate(work)
    """
    assert programs.run(terminating(rest, "forkserver")).stdout == "15\n0\n"


def test_a_worker_may_handle_the_first_sigterm_and_leave_the_second_to_kill(programs):
    rest = """
    def work(pipe):
        signal.signal(signal.SIGTERM, lambda number, _: signal.signal(number, signal.SIG_DFL))
        signal.raise_signal(signal.SIGTERM)
        sqlite3.connect(":memory:").execute(
            "with c(x) as (select 1 union all select x from c limit 3e6) select count(*) from c"
        )
        print("alive")
        get_stuck(pipe)

    terminate(work)
    """
    assert programs.run(terminating(rest)).stdout == "alive\n-15\n"


def test_sigterm_straight_after_a_fork_kills_the_child_alone(programs):
    rest = """
    def fork_and_kill(pipe):
        for _ in range(20):
            if not (child := os.fork()):
                signal.alarm(30)
                while True:
                    select.select([], [], [], 0.05)
            os.kill(child, signal.SIGTERM)
            assert os.waitpid(child, 0)[1] == signal.SIGTERM
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
        pipe and get_stuck(pipe)

    fork_and_kill(None)
    terminate(fork_and_kill)
    """
    done = programs.run(terminating(rest))
    assert done.stdout == "set()\nset()\n-15\n"


def test_pools_end_and_every_workers_events_are_counted(programs):
    source = """
        import multiprocessing, otelhooks
        def fire(_):
            otelhooks.fire_hook("a.b")
        for _ in range(30):
            with multiprocessing.get_context("fork").Pool(4) as pool:
                pool.map(fire, range(8), 1)
    """
    assert "240  a.b" in programs.run(source).stderr


def test_a_signal_that_the_program_blocks_waits_for_it(programs, receiver):
    source = """
        import os, otelhooks, signal
        otelhooks.add_hook("a.b", id)
        otelhooks.fire_hook("a.b")
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
        if not os.fork():
            os._exit(0)
        os.wait()
        for number in signal.SIGTERM, signal.SIGUSR1:
            os.kill(os.getpid(), number)
        otelhooks.shutdown()
        print(sorted(number.name for number in signal.sigpending()))
    """
    done = programs.run(source, env=receiver.env)
    assert done.stdout == "['SIGTERM', 'SIGUSR1']\n"


def test_a_child_that_dies_at_once_leaves_the_applications_queue_to_its_parent(programs, receiver):
    source = """
        import multiprocessing, sys
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), None, 600_000))
        trace.set_tracer_provider(provider)
        trace.get_tracer("app").start_span("request").end()
        for _ in range(5):
            worker = multiprocessing.get_context("fork").Process(target=sys.stdin.read)
            worker.start()
            worker.terminate()
            worker.join()
    """
    programs.run(source, env=receiver.env)
    assert len(receiver.spans("request")) == 1


def test_ctrl_c_during_a_fork_leaves_nothing_blocked(programs):
    source = """
        import _thread, contextlib, os, otelhooks.runtime.session, signal
        os.register_at_fork(after_in_parent=_thread.interrupt_main)  # Before any hook of ours.
        otelhooks.configure()
        with contextlib.suppress(KeyboardInterrupt):
            os.fork() or os._exit(0)
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    assert programs.python(source).stdout == "set()\n"


def test_greenlets_never_find_signals_blocked(programs):
    source = """
        from gevent import monkey
        monkey.patch_all()
        import gevent, otelhooks, signal
        otelhooks.add_hook("a.b", id)
        firing = gevent.spawn(otelhooks.fire_hook, "a.b")
        print(gevent.spawn(signal.pthread_sigmask, signal.SIG_BLOCK, []).get(), firing.join())
    """
    assert programs.run(source).stdout == "set() None\n"


def test_a_worker_may_close_its_descriptors_and_join_its_threads(programs):
    source = """
        import multiprocessing, os, signal, threading
        def work():
            os.closerange(3, 256)
            files = [open(str(number), "wb") for number in range(20)]
            signal.signal(signal.SIGUSR1, lambda *_: None)
            signal.raise_signal(signal.SIGUSR1)
            print(sum(os.path.getsize(file.name) for file in files), threading.active_count())
        multiprocessing.get_context("fork").Process(target=work).start()
    """
    assert programs.run(source).stdout == "0 1\n"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_with_nothing_to_send_dies_even_in_a_call_that_holds_the_gil(programs, method):
    rest = """
    def add_for_ever(pipe):
        os.write(pipe.fileno(), b"1")
        sum(range(10**15))

    if __name__ == "__main__":
        otelhooks.fire_hook("a.b")
        terminate(add_for_ever)
    """
    assert programs.run(terminating(rest, method)).stdout == "-15\n"


def test_a_handler_that_c_code_has_set_stays(programs):
    source = """
        import gevent, gevent.event, signal
        handled = gevent.event.Event()
        gevent.signal_handler(signal.SIGTERM, handled.set)
        import otelhooks
        otelhooks.fire_hook("a.b")
        signal.raise_signal(signal.SIGTERM)
        print(handled.wait(30))
    """
    assert programs.run(source).stdout == "True\n"


def test_no_thread_works_on_while_sigterm_waits_for_the_flush(programs, receiver):
    """The backend wakes the thread at the flush's first request, and there are more to come."""
    source = """
        import os, otelhooks, signal, threading
        def work():
            os.read(0, 1)
            print("worked")
            os._exit(0)
        threading.Thread(target=work).start()
        otelhooks.fire_hook("a.b")
        signal.raise_signal(signal.SIGTERM)
    """

    def wake_the_thread(*_):
        if not process.stdin.closed:
            process.stdin.close()

    receiver.answer = wake_the_thread
    env = {**receiver.env, "OTEL_BLRP_SCHEDULE_DELAY": "600000"}
    with programs.start(*OTELHOOKS, "run", programs.write(source), env=env) as process:
        assert process.stdout.read() == ""
        assert process.wait() == -signal.SIGTERM
    assert len(receiver.events("a.b")) == 1
