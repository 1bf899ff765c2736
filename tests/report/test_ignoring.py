"""`report --ignore`."""

import json

import pytest

from tests.support.otlp_lines import hook, write

CHECKS = ("--fail-over", "100ms", "--against", "before", "--fail-slower", "20%")


@pytest.fixture
def check(programs):
    for folder, time in (("before", 10), ("out", 300)):
        calls = [hook("shop.Index[0]", 0, time), hook("shop.mail", 0, time), hook("audit", 0, 5)]
        write(programs.folder / folder / "a.jsonl", *calls)

    def run(*names, flags=(), status):
        ignored = [flag for name in names for flag in ("--ignore", name)]
        return programs.otelhooks("report", "out", *CHECKS, *ignored, *flags, status=status)

    return run


@pytest.mark.parametrize("names", [["SHOP.*"], ["shop.Index[0]", "shop.mai?"]])
def test_ignored_subscribers_fail_no_check_and_stay_in_both_tables(check, names):
    result = check(*names, status=0)
    assert result.stdout.count("shop.mail  ignored") == 2
    assert "audit  ignored" not in result.stdout and not result.stderr


def test_the_others_still_fail(check):
    stderr = check("shop.mail", status=1).stderr
    assert stderr.count("shop.Index[0]") == 2 and "shop.mail" not in stderr


def test_json_marks_them(check):
    found = json.loads(check("shop.*", flags=["--json"], status=0).stdout)
    for rows in (found["subscribers"], found["against"]):
        assert [row["name"] for row in rows if not row["ignored"]] == ["audit"]


def test_a_name_that_matches_nothing_is_said(check):
    stderr = check("shop.*", "audits", status=0).stderr
    assert stderr == "otelhooks: --ignore 'audits' matches no subscriber; did you mean 'audit'?\n"


def test_ignoring_everything_is_no_all_clear(check):
    assert check("*", status=1).stderr.count("leaves out every subscriber") == 2
