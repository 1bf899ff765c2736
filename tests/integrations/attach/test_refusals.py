"""Each reason why a process can't be attached to gets one line, and the process is left alone."""

import os
import sys

import pytest

IMPATIENT = """
    import otelhooks.attach.visit, otelhooks.cli
    otelhooks.attach.visit.ANSWER_WITHIN = 0.5
    otelhooks.cli.main()
"""
AS_NOBODY = """
    import os, otelhooks.attach.visit, otelhooks.cli.attach, otelhooks.runtime.exit_summary
    os.setuid(65534)
    otelhooks.cli.main()
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")


@pytest.fixture
def refusal(programs, start):
    def refusal(pid, command=("-m", "otelhooks"), **options):
        done = programs.command(programs.interpreter, *command, "attach", pid, status=1, **options)
        (line,) = done.stderr.splitlines()
        return line

    return refusal


def test_no_such_process(refusal):
    assert refusal(2**30) == f"otelhooks: there is no process {2**30}"


def test_not_python(refusal, start):
    assert refusal(start(python="cat").pid).endswith("(cat) is not Python")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="needs an older Python")
def test_an_older_python_in_the_process(refusal, start):
    old = start("-c", "print(); input()", python=sys.executable)
    old.stdout.readline()
    assert f"is Python 3.{sys.version_info.minor}, and attach needs 3.14" in refusal(old.pid)


def test_remote_debugging_disabled_on_either_side(refusal, serve):
    service = serve("-X", "disable-remote-debug")
    assert f"process {service.pid} has remote debugging disabled" in refusal(service.pid)
    disabled = {"PYTHON_DISABLE_REMOTE_DEBUG": "1"}
    assert "this Python has remote debugging disabled" in refusal(service.pid, env=disabled)


def test_no_otelhooks_in_the_process(refusal, service):
    service("sys.modules.update(otelhooks=None)")
    assert "has no otelhooks: install otelhooks==" in refusal(service.pid)
    assert service.ends_quietly()


def test_another_version_in_the_process(refusal, service, programs):
    programs.write("__version__ = '0.1.0'", "old/otelhooks/__init__.py")
    service("sys.path.insert(0, 'old')")
    assert "has otelhooks 0.1.0, and this command needs" in refusal(service.pid)
    assert service.ends_quietly()


def test_a_process_under_run(refusal, serve):
    assert "started by `otelhooks run`" in refusal(serve("-m", "otelhooks", "run").pid)


def test_a_program_that_uses_otelhooks(refusal, service):
    service("__import__('otelhooks').add_hook('before_tool', print) and None")
    assert "its own code uses it" in refusal(service.pid)


def test_another_attach_which_carries_on(refusal, service, attach):
    first = attach(service.pid)
    assert "another `otelhooks attach`" in refusal(service.pid)
    service("save(2)")
    assert " 2 subscriber calls" in first.summary()


def test_no_response_and_nothing_happens_when_it_wakes(refusal, service, programs):
    service.block()
    assert "did not respond" in refusal(service.pid, [programs.write(IMPATIENT)])
    assert service("changes(), 'otelhooks' in sys.modules") == ([], False)
    assert service.ends_quietly()


@as_root
def test_no_permission(refusal, service, programs):
    line = refusal(service.pid, [programs.write(AS_NOBODY)])
    assert f"no permission to attach to process {service.pid}" in line
    assert "CAP_SYS_PTRACE" in line


@as_root
def test_a_process_of_another_user_is_no_obstacle(service, attach, programs):
    attach(service.pid).summary()  # It loads our code, which here may be only root's to read.
    service("os.setuid(65534)")
    command = attach(service.pid, "--out", "recording")
    service("save(seconds=0.12)")
    assert "__main__.audit" in command.summary()
    assert "__main__.audit" in programs.otelhooks("report", "recording").stdout
    assert service.ends_quietly()
