from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")

CONFTEST = (PROGRAMS / "slow_plugin.py").read_text()
TESTS = """
    import time

    def test_slow():
        time.sleep(0.4)

    def test_skipped():
        pass

    def test_failing():
        assert 1 == 2
"""


@pytest.fixture
def run(programs):
    programs.use("events")
    programs.write(CONFTEST, "conftest.py")
    programs.write(TESTS, "test_shop.py")
    return programs.otelhooks("run", "--out", "out", "-m", "pytest", status=1)


def test_a_plugin_is_judged_by_its_own_time_and_its_own_errors(run, report):
    rows = {row["name"]: row for row in report()["subscribers"]}
    slow = {name: row for name, row in rows.items() if row["slow"] and "conftest" in name}
    assert {name: row["slow_at"].rpartition("/")[2] for name, row in slow.items()} == {
        "conftest.pytest_report_header": "conftest.py:30 in pytest_report_header",
        "conftest.pytest_runtest_protocol": "conftest.py:15 in pytest_runtest_protocol",
    }
    assert rows["conftest.pytest_runtest_protocol"]["max"] < 0.8  # The slow test and hook.
    assert rows["conftest.pytest_runtest_call"]["calls"] == 2
    assert [name for name, row in rows.items() if row["errors"] or row["denials"]] == []
    assert [name for name in rows if name.startswith(("_pytest", "otelhooks"))] == []
    assert "waiting at conftest.py:30" in run.stderr


def test_our_frames_stay_out_of_a_failure(programs):
    programs.use("events")
    programs.write("def pytest_runtest_setup():\n    raise LookupError", "conftest.py")
    programs.write(TESTS, "test_shop.py")
    pytest_flags = ["-m", "pytest", "-q", "-x", "--tb=short"]
    plain = programs.command(programs.interpreter, *pytest_flags, status=1)
    watched = programs.otelhooks("run", *pytest_flags, status=1)
    assert watched.stdout.splitlines()[:-1] == plain.stdout.splitlines()[:-1]
