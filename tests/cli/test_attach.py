"""What `otelhooks attach` refuses before it asks a process."""

import sys

import pytest


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="needs an older Python")
def test_an_older_python_gets_one_line(programs):
    (line,) = programs.otelhooks("attach", 2**30, status=1).stderr.splitlines()
    assert line.startswith("otelhooks: attach needs Python 3.14 or later")


@pytest.mark.parametrize("time", ["30", "0s", "soon"])
def test_a_wrong_time_is_named(programs, time):
    done = programs.otelhooks("attach", 2**30, "--for", time, status=2)
    assert f"such as 30s or 5m, not '{time}'" in done.stderr
