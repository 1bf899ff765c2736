import ast
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


class Service:
    """`programs/service.py`, running."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        assert process.stdout.readline() == "ready\n"

    def __call__(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return ast.literal_eval(self.process.stdout.readline())

    def block(self):
        print("block", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "blocked\n"
        while "pipe" not in Path(f"/proc/{self.pid}/wchan").read_text():
            os.sched_yield()

    def ends_quietly(self):
        return self.process.communicate() == ("ended\n", "") and self.process.returncode == 0


class Command:
    """`otelhooks attach`, running."""

    def __init__(self, process):
        self.process = process

    def wait_for(self, processes):
        lines = []
        for line in self.process.stderr:
            if re.match(rf"otelhooks: timing {processes} process", line):
                return self
            lines.append(line)
        raise AssertionError("".join(lines))

    def summary(self):
        """End it as Ctrl-C does."""
        self.process.send_signal(signal.SIGINT)
        text = self.process.stderr.read()
        assert self.process.wait() == 0, text
        assert "internal error" not in text
        return text


@pytest.fixture
def start(programs):
    """Start a process, which is killed with its children when the test ends."""
    programs.use("web")
    programs.env["PYTHONPATH"] = str(PROGRAMS)

    def kill(process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    with contextlib.ExitStack() as stack:

        def start(*args, env=None, python=None):
            process = programs.start(python or programs.interpreter, *args, env=env)
            stack.enter_context(process)
            stack.callback(kill, process)
            return process

        yield start


@pytest.fixture
def serve(start):
    def serve(*before, **options):
        service = Service(start(*before, PROGRAMS / "service.py", **options))
        service("None")
        return service

    return serve


@pytest.fixture
def service(serve):
    return serve()


@pytest.fixture
def attach(start):
    def attach(pid, *flags, processes=1, program=("-m", "otelhooks")):
        command = Command(start(*program, "attach", pid, "--for", "5m", *flags))
        return command.wait_for(processes) if processes else command

    return attach
