"""The manual's table of `--bus` targets, each on its real package."""

import re
from pathlib import Path

import pytest

from otelhooks.loading.catalogue import BUSES
from tests.support.programs import ROOT

PAGE = (ROOT / "docs/how-to/buses.md").read_text()
ROWS = re.findall(r"^\| (.+) \| [\d.]+ \| `(.+)` \| `(.+)` \|$", PAGE, re.MULTILINE)
PROGRAMS = {
    "mkdocs": "mkdocs_site.py",
    "playhouse": "peewee_models.py",
    "tortoise": "tortoise_models.py",
}


def test_the_summary_knows_the_same_targets():
    assert {target: library for library, target, _ in ROWS} == BUSES


@pytest.mark.parametrize(("library", "target", "event"), ROWS)
def test_the_summary_gives_the_flag_and_the_flag_gives_true_counts(
    programs, receiver, library, target, event
):
    programs.use("web")
    program = Path(__file__).with_name("programs") / PROGRAMS[target.partition(".")[0]]
    without = programs.run(program.read_text())
    assert f"To time {library}, add --bus {target}" in without.stderr

    timed = programs.run(program.read_text(), "--bus", target, env=receiver.env)
    assert (timed.stdout, timed.stderr) == (without.stdout, "")
    for metric in ("otelhooks.events", "otelhooks.handler.duration"):
        counts = [(p.labels["otelhooks.event"], p.count) for p in receiver.points(metric)]
        assert counts == [(event, 3)]
