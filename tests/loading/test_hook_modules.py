import pytest

from tests.support.programs import OTELHOOKS

POLICY = """
    from otelhooks import add_hook
    print("loaded")
    add_hook("before_tool", lambda call: False)
"""
ASKING = """
    import otelhooks
    print(otelhooks.decide("before_tool").decision)
"""


@pytest.mark.parametrize("hooks", ["policy.py", "policy", "./policy.py"])
def test_it_is_loaded_once_and_before_the_program(programs, hooks):
    programs.write(POLICY, "policy.py")
    done = programs.run(f"\n    print('started'); import policy{ASKING}", "--hooks", hooks)
    assert done.stdout.split() == ["loaded", "started", "deny"]


def test_a_child_in_another_folder_has_it_too(programs):
    programs.write(POLICY, "policy.py")
    programs.write(ASKING, "elsewhere/child.py")
    source = "import subprocess, sys; subprocess.run([sys.executable, 'child.py'], cwd='elsewhere')"
    assert programs.run(source, "--hooks", "policy.py").stdout.split()[-2:] == ["loaded", "deny"]


def test_the_setting_holds_under_plain_python(programs):
    programs.write(POLICY, "policy.py")
    programs.write('hooks = ["policy.py"]', "otelhooks.toml")
    done = programs.python(f"\n    import otelhooks.auto{ASKING}")
    assert done.stdout.split() == ["loaded", "deny"]


def test_a_file_as_windows_saves_it_and_named_like_another_module(programs):
    (programs.folder / "rules").mkdir()
    text = "\ufeffimport otelhooks\r\notelhooks.add_hook('before_tool', lambda call: False)\r\n"
    (programs.folder / "rules" / "json.py").write_bytes(text.encode())
    done = programs.run(f"\n    import json; json.dumps{ASKING}", "--hooks", "rules/json.py")
    assert done.stdout == "deny\n"


@pytest.mark.parametrize(
    ("source", "hooks", "why"),
    [
        ("", "absent.py", "absent.py"),
        ("", "absent", "No module named 'absent'"),
        ("", "home", "a folder with no __init__.py"),
        ("def f(:", "policy.py", "SyntaxError"),
        ("\n1 / 0", "policy.py", "policy.py:2: division by zero"),
        ("raise SystemExit(0)", "policy.py", "SystemExit"),
    ],
)
def test_one_that_fails_to_load_stops_the_program(programs, source, hooks, why):
    programs.write(source, "policy.py")
    programs.write("print('unguarded')")
    with programs.start(*OTELHOOKS, "run", "--hooks", hooks, "app.py") as process:
        out, errors = process.communicate()
    assert out == ""
    assert process.returncode != 0
    assert why in errors
    assert "Traceback" not in errors
