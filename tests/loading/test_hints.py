"""Only an import's name tells us of a hook system, so an empty module stands for peewee's."""

import pytest

FLAG = "add --bus playhouse.signals:Signal"
NOTHING = "otelhooks: 0 events, 0 subscriber calls\n"


@pytest.fixture(autouse=True)
def _peewee(programs):
    programs.write("class Signal:\n def send(self, f): f()", "playhouse/signals.py")


def test_a_program_with_no_hook_system_gets_no_hint(programs):
    assert programs.run("import logging, otelhooks; logging.basicConfig()").stderr == NOTHING


def test_an_import_in_several_children_gives_one_hint(programs):
    source = """
        import subprocess, sys
        for _ in range(2):
            subprocess.run([sys.executable, "-c", "import playhouse.signals"], check=True)
    """
    assert programs.run(source).stderr.count(FLAG) == 1


def test_none_if_something_was_heard(programs):
    source = "import playhouse.signals, otelhooks; otelhooks.fire_hook('order.paid', {})"
    assert FLAG not in programs.run(source).stderr


def test_none_if_the_flag_was_given(programs):
    said = programs.run("import playhouse.signals", "--bus", "playhouse.signals:Signal").stderr
    assert "timed no subscriber" in said
    assert FLAG not in said


def test_none_without_a_summary(programs, receiver):
    assert programs.run("import playhouse.signals", env=receiver.env).stderr == ""


def test_a_disabled_library_is_named_only_if_it_was_imported(programs):
    said = programs.run("import pluggy", "--disable", "pluggy", "--disable", "sphinx").stderr
    assert "To time the subscribers of pluggy, take it out of --disable" in said
    assert "sphinx" not in said


def test_a_library_is_named_only_if_it_came_before_otelhooks(programs):
    source = "import sqlalchemy, otelhooks; otelhooks.configure()"
    assert "SQLAlchemy's listeners" in programs.python(source).stderr
    assert programs.run(source).stderr == NOTHING
