"""What we change in a process waits until it is needed, stays out of sight, and is undone."""

import re
import sys
import threading
from pathlib import Path

import pytest

from otelhooks.runtime.process import changes
from tests.support.programs import OTELHOOKS, UNTIL_STDIN_CLOSES
from tests.support.receiver import Receiver

STAY = {"meta_path", "register", "register_at_fork"}


@pytest.fixture(autouse=True)
def changed_module(programs):
    programs.write((Path(__file__).parent / "programs" / "changed.py").read_text(), "changed.py")


def test_a_bare_import_changes_nothing(programs):
    assert programs.python("import changed, otelhooks; changed.show()").stdout == "\n"


def test_each_change_is_listed_and_waits_for_its_need_and_is_undone(programs, receiver):
    source = """
    from changed import show
    import os, otelhooks
    otelhooks.uninstrument(), otelhooks.flush(), otelhooks.add_hook("a.b", id)
    show()
    for _ in range(2):
        otelhooks.configure()
        show()
        otelhooks.tool(int.bit_length)(1)
        os.wait() if os.fork() else os._exit(0)
        show()
        otelhooks.shutdown()
        show()
    """
    lines = programs.python(source, env=receiver.env).stdout.splitlines()
    found = [set(line.split()) for line in lines]
    configured = {"SIGTERM", "signal", "_OTELHOOKS_TALLIES", "_exit", "execv", "execve", "_tracer"}
    in_use = configured | {"start", "submit", *["filters"] * (sys.version_info >= (3, 12))}
    assert [names - STAY for names in found] == [set(), *[configured, in_use, set()] * 2]
    listed = re.findall(r"\w+", " ".join(change.name for change in changes.ALL))
    assert set().union(*found) - set(listed) == {"_tracer"}  # One of "OpenTelemetry's proxies".
    assert len(receiver.spans("execute_tool")) == 2


def test_fork_and_exit_hooks_come_with_the_first_use_and_never_pile_up(programs, receiver):
    source = """
        from changed import callbacks
        import otelhooks
        for _ in range(3):
            print(callbacks.count("register_at_fork"), callbacks.count("register"))
            otelhooks.configure()
            otelhooks.tool(int.bit_length)(1)
            otelhooks.shutdown()
    """
    bare, used, used_again = programs.python(source, env=receiver.env).stdout.splitlines()
    assert bare == "0 0"
    assert "0" not in used.split()
    assert used_again == used


def test_a_wrapper_that_someone_put_over_ours_stays_and_works(programs, receiver):
    source = """
        import os, otelhooks
        otelhooks.fire_hook("a.b")
        ours = os._exit
        os._exit = theirs = lambda status: ours(status)
        otelhooks.shutdown()
        os._exit(7 if os._exit is theirs else 1)
    """
    programs.run(source, env=receiver.env, status=7)
    assert len(receiver.events()) == 1


def test_the_exit_functions_pass_for_the_originals(programs):
    source = """
        import os, otelhooks, pickle, posix
        otelhooks.fire_hook("a.b")
        class Holder:
            leave = os._exit
        print(pickle.loads(pickle.dumps(os._exit)) is posix._exit, os.execve in os.supports_fd)
        Holder().leave(7)
    """
    assert programs.run(source, status=7).stdout == programs.python(source, status=7).stdout


def test_a_program_finds_no_thread_of_ours_even_during_a_request(programs, protocol):
    source = f"""
        import logging, otelhooks, select, sys, threading
        logging.basicConfig(level=logging.DEBUG, stream=sys.stdout)
        logging.getLogger("grpc").setLevel(logging.INFO)
        otelhooks.add_hook("a.b", id)
        otelhooks.fire_hook("a.b")
        {UNTIL_STDIN_CLOSES}
        print(threading.enumerate() == [threading.main_thread()])
        otelhooks.shutdown(0)
    """
    with Receiver(protocol) as receiver:
        receiver.mood = "hanging"
        command = (*OTELHOOKS, "run", "--out", "out", programs.write(source))
        with programs.start(*command, env=receiver.env) as process:
            receiver.wait_for(lambda: receiver.refusals)
            assert process.communicate()[0].startswith("True\n")


def test_a_program_may_close_every_descriptor(programs, receiver, report):
    source = """
        import os, otelhooks
        otelhooks.fire_hook("a.b")
        otelhooks.flush()
        os.closerange(3, 4096)
        files = [open(str(number), "w") for number in range(10)]
        otelhooks.fire_hook("a.b")
        print(otelhooks.flush(), sum(os.fstat(file.fileno()).st_size for file in files))
    """
    assert programs.run(source, "--out", "out", env=receiver.env).stdout == "True 0\n"
    assert len(receiver.events()) == 2
    assert report()["events"] == {"a.b": 2}


def test_a_program_may_close_our_descriptor_during_a_request(programs, receiver):
    source = f"""
        import os, otelhooks, select, sys
        otelhooks.fire_hook("a.b")
        {UNTIL_STDIN_CLOSES}
        os.closerange(3, 4096)
        files = [open(str(number), "w") for number in range(10)]
        print("closed")
        otelhooks.flush()
        print(sum(os.fstat(file.fileno()).st_size for file in files))
    """
    asked, closed = threading.Event(), threading.Event()
    receiver.answer = lambda *_: asked.set() or (closed.wait() and None)
    with programs.start(*OTELHOOKS, "run", programs.write(source), env=receiver.env) as process:
        asked.wait()
        process.stdin.close()
        assert process.stdout.readline() == "closed\n"
        closed.set()
        assert process.stdout.read() == "0\n"
        assert process.wait() == 0
