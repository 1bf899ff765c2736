"""Only the import's name tells us of a framework, so an empty package stands for it."""

import pytest

WARNING = "the guard policy.guard was never asked. We don't cover smolagents"


@pytest.fixture
def run(programs):
    programs.write("", "smolagents/__init__.py")
    policy = "from otelhooks import add_hook\n@add_hook('before_tool')\ndef guard(call): pass"
    programs.write(policy, "policy.py")
    return lambda source, **options: programs.run(source, "--hooks", "policy.py", **options).stderr


def test_the_summary_names_it_and_the_idle_guard(run):
    said = run("import smolagents")
    assert said.count(WARNING) == 1
    assert "otelhooks doesn't cover smolagents" in said


def test_the_warning_comes_with_a_backend_too(run, receiver):
    assert WARNING in run("import smolagents", env=receiver.env)


@pytest.mark.parametrize(
    "source", ["pass", "import smolagents, otelhooks; otelhooks.tool(lambda: 1)()"]
)
def test_none_if_it_is_not_imported_or_the_guard_was_asked(run, source):
    assert "never asked" not in run(source)


@pytest.mark.usefixtures("run")
def test_doctor_names_the_uncovered_framework(programs):
    rows = programs.otelhooks("doctor", "--no-import").stdout.splitlines()
    assert [row.split()[0] for row in rows if "not covered" in row] == ["smolagents"]
