"""Whatever has become of stderr, what we have to say changes nothing for the program."""

import pytest

pytestmark = pytest.mark.fault

# Each of these is done by a parent, which then becomes `otelhooks run`.
BREAK = {
    "full disk": "os.dup2(os.open('/dev/full', os.O_WRONLY), 2)",
    "no reader": "os.dup2(os.pipe()[1], 2)",
    "closed": "os.close(2)",
    "blocked": """
        reader, writer = os.pipe()
        os.set_inheritable(reader, True)
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        os.dup2(writer, 2)
    """.strip(),
}
PARENT = """
        import fcntl, os, sys
        {}
        os.execv(sys.executable, [sys.executable, "-m", "otelhooks", "run", "program.py"])
"""
PROGRAM = """
    import atexit, signal, sys
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    atexit.register(print, "last")
    {}
    print("first")
"""
WARNS = "import otelhooks; otelhooks.add_hook('a.b', lambda _: 1 / 0); otelhooks.fire_hook('a.b')"
BUFFERED = {"PYTHONUNBUFFERED": ""}


@pytest.mark.parametrize("work", ["", WARNS], ids=["never started", "a warning and the summary"])
@pytest.mark.parametrize("state", BREAK)
def test_the_status_and_stdout_are_the_programs(programs, state, work):
    programs.write(PROGRAM.format(work), "program.py")
    assert programs.python(PARENT.format(BREAK[state]), env=BUFFERED).stdout == "first\nlast\n"


@pytest.mark.parametrize("work", ["", WARNS], ids=["never started", "a warning and the summary"])
@pytest.mark.parametrize("change", ["sys.stderr = None", "sys.stderr.close()"])
def test_the_status_and_stdout_are_kept_if_the_program_gives_stderr_up(programs, change, work):
    done = programs.run(PROGRAM.format(f"{change}; {work}"), env=BUFFERED)
    assert done.stdout == "first\nlast\n"
    assert done.stderr == ""


def test_a_log_file_still_gets_the_warning(programs):
    both = "[logging.StreamHandler(), logging.FileHandler('log')]"
    work = f"import logging; logging.basicConfig(handlers={both}); {WARNS}"
    programs.write(PROGRAM.format(work), "program.py")
    programs.python(PARENT.format(BREAK["full disk"]), env=BUFFERED)
    assert "ZeroDivisionError" in (programs.folder / "log").read_text()
