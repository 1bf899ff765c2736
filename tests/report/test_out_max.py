"""A recording with a limit."""

import gzip
import stat
import time
from pathlib import Path

import pytest

from otelhooks import settings
from otelhooks.export.recording import parts
from otelhooks.report.index.database import Index
from tests.report.recorded import Recorded

WORK = Path(__file__).with_name("programs") / "four_workers.py"


def record_work(programs, *flags):
    programs.otelhooks("run", *flags, WORK)


def totals(found):
    return {
        "events": found["events"]["after_llm"],
        "subscribers": {
            row["name"]: (row["calls"], row["denials"]) for row in found["subscribers"]
        },
        "denials": sum(row["count"] for row in found["denials"]),
        "agent": [(row["runs"], row["input_tokens"]) for row in found["agents"]],
        "model": [(row["calls"], row["output_tokens"]) for row in found["models"]],
        "tools": {row["name"]: (row["calls"], row["denials"]) for row in found["tools"]},
        "jobs": [row["endings"] for row in found["jobs"]],
    }


def truth(runs):
    each = runs // 4
    return {
        "events": runs,
        "subscribers": {"denies": (each, each), "crashes": (each, each)},
        "denials": 2 * each,
        "agent": [(runs, 10 * runs)],
        "model": [(runs, 3 * runs)],
        "tools": {"rm": (each, each), "mv": (each, each), "ls": (2 * each, 0)},
        "jobs": [{"completed": runs}],
    }


def test_the_oldest_part_goes_and_the_totals_stay_true(programs, report, figures):
    out = programs.folder / "out"
    for runs in (400, 800):
        began = time.time()
        record_work(programs, "--out", "out", "--out-max", "100kB")
        assert sum(file.stat().st_size for file in out.iterdir()) < 115_000
        found = figures()
        assert totals(found) == truth(runs)
        assert 0 < len(found["runs"]) == runs - found["runs_left_out"] < 400
    assert totals(report()) == truth(800) and report()["spans"] == found["spans"]
    assert began < found["details_from"] < time.time()
    assert "Details are from" in programs.otelhooks("report", "out").stdout
    assert {stat.S_IMODE(file.stat().st_mode) for file in out.iterdir()} == {0o600}


def test_below_its_limit_a_recording_is_whole_and_is_gzipped_otlp(programs, report):
    record_work(programs, "--out", "out", "--out-max", "500MB")
    (part,) = (programs.folder / "out").iterdir()
    found = report()
    assert totals(found) == truth(400)
    assert found["details_from"] is None
    assert len(found["runs"]) == 400
    programs.write(gzip.decompress(part.read_bytes()).decode(), "plain/a.jsonl")
    assert len(Recorded(programs.folder / "plain").spans("invoke_agent")) == 400
    assert part.stat().st_size < (programs.folder / "plain" / "a.jsonl").stat().st_size / 5
    assert "execute_tool" in programs.otelhooks("show", "out", found["runs"][-1]["id"]).stdout


def test_other_files_are_left_alone(programs, report):
    record_work(programs, "--out", "out")
    earlier = {
        *(programs.folder / "out").iterdir(),
        programs.folder / programs.write("", "out/notes"),
    }
    record_work(programs, "--out", "out", "--out-max", "50kB")
    added = set((programs.folder / "out").iterdir()) - earlier
    assert all(file.exists() for file in earlier)
    assert sum(file.stat().st_size for file in added) < 65_000
    assert totals(report()) == truth(800)


@pytest.mark.parametrize("step", ["unlink", "replace"])
def test_a_process_that_is_killed_as_it_drops_a_part_loses_nothing(programs, report, step):
    """It dies at its first step after the new totals are complete, with nothing left to write."""
    record_work(programs, "--out", "out", "--out-max", "100kB")
    source = f"""
        import os, pathlib
        from otelhooks.export.recording.parts import Parts
        original = pathlib.Path.{step}
        def die(file, *args, **kwargs):
            return os._exit(9) if file.name.startswith("part-") else original(file, *args, **kwargs)
        pathlib.Path.{step} = die
        Parts(pathlib.Path("out"), 50_000).append(os.urandom(9000))
    """
    programs.python(source, status=9)
    record_work(programs, "--out", "out", "--out-max", "100kB")
    assert totals(report()) == truth(800)
    assert sum(file.stat().st_size for file in (programs.folder / "out").iterdir()) < 115_000


def test_a_dropped_part_is_reported_though_it_held_no_metrics(programs, report):
    started = time.time()
    record_work(programs, "--out", "out", "--out-max", "500MB")
    (programs.folder / "out" / "totals.jsonl.gz").write_bytes(gzip.compress(parts.added_up([])))
    found = report()
    assert started < found["details_from"] <= min(run["start"] for run in found["runs"])


def test_a_part_that_is_being_written_is_read_up_to_its_last_whole_line(programs, figures):
    record_work(programs, "--out", "whole", "--out-max", "500MB")
    (whole,) = (programs.folder / "whole").iterdir()
    (part := programs.folder / "out" / whole.name).parent.mkdir()
    data = whole.read_bytes()
    for start in range(0, len(data), 20_011):
        with part.open("ab") as growing:
            growing.write(data[start : start + 20_011])
        found = figures()
    assert totals(found) == truth(400)
    assert found["skipped_lines"] == 0
    assert found["spans"] == figures(Index(whole.parent))["spans"]


@pytest.mark.parametrize(
    ("text", "size"),
    [("500MB", 500_000_000), ("1.5 gib", 3 * 2**29), ("64k", 64_000), (20_000, 20_000)],
)
def test_a_limit_is_read_in_decimal_or_binary_units(text, size):
    assert settings.load({"out_max": text}).out_max == size


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--out out --out-max 500", "10kB or more"),
        ("--out-max lots", "such as 500MB"),
        ("--out-max 1GB", "needs --out"),
    ],
)
def test_a_wrong_limit_gets_one_line(programs, flags, says):
    (line,) = programs.run("", *flags.split(), status=2).stderr.splitlines()
    assert says in line
