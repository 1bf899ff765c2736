"""What a signal handler raises is told apart from a failure of the code that it lands in."""

import ast
import asyncio
import ctypes
import functools
import queue
import signal
import threading
import types
from pathlib import Path

import pytest

import otelhooks
from otelhooks.core.faults import contained
from otelhooks.core.interrupts import suppress


class TimeIsUp(Exception):
    pass


class JobTimeoutException(Exception):
    pass


def plain(number, frame):
    raise TimeIsUp("late")


def deletes_its_arguments(number, frame):
    del number, frame
    raise TimeIsUp("late")


def removes_itself(*_):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    raise TimeIsUp("late")


class Limit:
    def expire(self, *_):
        plain(None, None)

    def __call__(self, *arguments):
        del arguments
        raise TimeIsUp("late")


@pytest.fixture
def handle():
    previous = signal.getsignal(signal.SIGUSR1)
    yield functools.partial(signal.signal, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, previous)


def send_signal(*_):
    signal.raise_signal(signal.SIGUSR1)


HANDLERS = [plain, deletes_its_arguments, removes_itself, Limit().expire, Limit()]


@pytest.mark.parametrize("handler", [*HANDLERS, functools.partial(deletes_its_arguments)])
def test_what_any_kind_of_handler_raises_is_never_swallowed(handle, handler):
    handle(handler)
    with pytest.raises(TimeIsUp):
        contained(send_signal)()
    handle(handler)
    with pytest.raises(TimeIsUp), suppress(Exception):
        send_signal()


def test_an_exception_that_another_thread_sends_is_never_swallowed():
    target, is_inside = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def send():
        is_inside.wait()
        ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(JobTimeoutException))

    @contained
    def spin():
        is_inside.set()
        while True:
            pass

    threading.Thread(target=send).start()
    with pytest.raises(JobTimeoutException):
        spin()


def fails():
    raise TimeIsUp


@pytest.mark.parametrize("work", [fails, queue.SimpleQueue().get_nowait, lambda: next(iter(()))])
def test_a_failure_of_our_own_is_still_contained(handle, work, internal_errors):
    handle(plain)
    assert contained(work)() is None
    assert internal_errors.pop()


def logged(function):
    return lambda *args: function(*args)


def fails_in_c(_):
    future = asyncio.Future(loop=types.SimpleNamespace(get_debug=bool))
    future.set_exception(TimeIsUp())
    future.result()


def limits_itself(_):
    signal.signal(signal.SIGUSR1, plain)
    signal.alarm(0)
    send_signal()


def restores_the_handler(_):
    previous = signal.signal(signal.SIGUSR1, plain)
    try:
        send_signal()
    finally:
        signal.signal(signal.SIGUSR1, previous)


@pytest.mark.parametrize(
    "subscriber", [logged(lambda _: fails()), fails_in_c, limits_itself, restores_the_handler]
)
def test_a_subscribers_own_failure_stays_out_of_the_program(handle, subscriber, heard):
    handle(logged(deletes_its_arguments))
    otelhooks.add_hook("a.b", subscriber)
    otelhooks.fire_hook("a.b")
    assert len(heard) == 1


def test_no_broad_except_swallows_an_interrupt():
    """The folders that are left out run in our own threads, or in no program."""
    root = Path(otelhooks.__file__).parent
    broad = {"Exception", "OSError", "RuntimeError", "ValueError"}
    elsewhere = ("_boot", "attach", "cli", "report", "settings.py", "export")
    elsewhere += ("testing/contracts", "testing/harness", "testing/scenario.py")
    checks = ("let_through(", "is_interrupt(", "cuts_short(", "internal_error(")
    swallowing = [
        f"{name}:{node.lineno}"
        for file in root.rglob("*.py")
        if not (name := str(file.relative_to(root))).startswith(elsewhere)
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ExceptHandler)
        and broad & {each.id for each in ast.walk(node.type) if isinstance(each, ast.Name)}
        and ast.unparse(node.body[-1]) != "raise"
        and not any(check in ast.unparse(node) for check in checks)
    ]
    assert swallowing == []
