import signal
import sys

import pytest

from tests.support.programs import OTELHOOKS, UNTIL_STDIN_CLOSES

REPORTS_ITSELF = """
    import sys
    print(__name__, sys.argv[1:], sys.path[0], sys.stdin.read(), sys.gettrace())
    print([entry for entry in sys.path if "_boot" in entry])
    sys.exit(7)
"""


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"]])
def test_the_program_cannot_tell(programs, program):
    programs.write(REPORTS_ITSELF)
    args = [*program, "--help", "--", "-m", "x"]
    plain = programs.command(sys.executable, *args, input="piped", status=7)
    ours = programs.otelhooks("run", "--slow-ms", "5", *args, input="piped", status=7)
    assert ours.stdout == plain.stdout


def test_the_programs_own_sitecustomize_still_runs(programs):
    programs.write("FLAG = 'theirs'", "site/sitecustomize.py")
    source = "import sitecustomize; print(sitecustomize.FLAG)"
    result = programs.run(source, env={"PYTHONPATH": str(programs.folder / "site")})
    assert result.stdout == "theirs\n"
    assert result.stderr == "otelhooks: 0 events, 0 subscriber calls\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_is_its_status(programs, number):
    script = programs.write(f"import select, sys; print('up')\n{UNTIL_STDIN_CLOSES}")
    with programs.start(*OTELHOOKS, "run", script) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == -number


def test_children_are_counted_and_only_the_top_prints(programs):
    programs.write("import otelhooks; otelhooks.fire_hook('from.child')", "child.py")
    result = programs.run("""
        import subprocess, sys
        child = subprocess.run([sys.executable, "child.py"], capture_output=True, text=True)
        print(repr(child.stdout + child.stderr))
    """)
    assert result.stdout == "''\n"
    assert result.stderr.count("otelhooks:") == 1
    assert "1  from.child" in result.stderr


def test_any_command_can_be_run(programs, receiver):
    script = programs.write("import otelhooks; otelhooks.fire_hook('a.b')")
    shell = f"{sys.executable} {script}; exit 3"
    programs.otelhooks("run", "--", "sh", "-c", shell, env=receiver.env, status=3)
    assert len(receiver.events("a.b")) == 1


def test_an_interpreter_without_otelhooks_starts_and_says_once_what_to_install(programs):
    programs.command(sys.executable, "-m", "venv", "--without-pip", "bare")
    source = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'print(1)'])"
    result = programs.otelhooks("run", "--", "bare/bin/python", "-c", source)
    (line,) = result.stderr.splitlines()
    assert result.stdout == "1\n"
    assert "bare/bin/python -m pip install" in line


def test_the_summary_shows_names_as_text(programs):
    result = programs.run("import otelhooks; otelhooks.fire_hook('[red]a.\\x1b[2J')")
    assert "[red]a.\\x1b[2J" in result.stderr


@pytest.mark.parametrize(
    ("args", "env", "says"),
    [
        (["missing.py"], {}, "no such script: 'missing.py'"),
        (["--slow", "5", "app.py"], {}, "--slow-ms"),
        (["--capture", "all", "app.py"], {}, "--capture must be one of none, metadata, content"),
        (["app.py"], {"OTELHOOKS_EVENT": "log"}, "did you mean 'events'"),
        (["app.py"], {"OTEL_TRACES_EXPORTER": "jager"}, "no exporter 'jager'"),
        (["--config", "nowhere.toml", "app.py"], {}, "nowhere.toml: No such file"),
        ([], {}, "nothing to run"),
    ],
)
def test_a_mistake_gets_one_line(programs, args, env, says):
    programs.write("print('ran')")
    result = programs.otelhooks("run", *args, env=env, status=2)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert says in line


@pytest.mark.parametrize("given", ["policy.py", "policy", "{folder}/policy.py"])
def test_hooks_load_from_a_folder_with_a_comma(programs, given):
    programs.folder /= "smith, jones"
    programs.write("print('loaded')", "policy.py")
    assert programs.run("", "--hooks", given.format(folder=programs.folder)).stdout == "loaded\n"
