"""The index is only a cache: however it came to be, it says what the files say."""

import gzip
import json
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otelhooks.report.index import blocks, following
from otelhooks.report.index.database import Index
from otelhooks.report.index.selection import Window
from otelhooks.report.reading import items, lines
from otelhooks.report.views.distributions import spread_of
from tests.support.otlp_lines import MS, START, attributes, hook, write
from tests.support.programs import ROOT

RECORDED = ROOT / "tests" / "released" / "0.1.0" / "recording"
CALLS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 500)), min_size=1, max_size=25)


def calls(found):
    return sum(row["calls"] for row in found["subscribers"])


@settings(max_examples=60)
@given(st.lists(CALLS, min_size=1, max_size=4), st.integers(0, 40), st.integers(1, 41))
def test_any_window_has_the_figures_of_its_calls(tmp_path_factory, monkeypatch, lines, since, size):
    monkeypatch.setattr(blocks, "SIZE", 4)
    file = tmp_path_factory.mktemp("out") / "a.jsonl"
    index, window = Index(file.parent), Window(START + since * MS, START + (since + size) * MS)
    inside = []
    for line in lines:
        write(file, *(hook("h", at, at + length) for at, length in line))
        inside += [call for call in line if since <= sum(call) < since + size]
        times = sorted(length / 1000 for _, length in inside)
        with index.up_to_date() as snapshot:
            selected = snapshot.during(window).of_kind(items.HOOK)
            spread = spread_of(selected, items.HOOK)
            assert spread.count == len(times)
            assert spread.total == pytest.approx(sum(times))
            assert sum(bucket.count for bucket in spread.buckets) == len(times)
            assert [call.time / 1e9 for call in selected.first("longest", 3)] == times[::-1][:3]
            newest = [(call.end - START) // MS for call in selected.first("newest", 3)]
            assert newest == sorted(map(sum, inside), reverse=True)[:3]
        if times:
            ranks = [math.ceil(share * len(times)) - 1 for share in (0.5, 0.95, 1)]
            assert [spread.p50, spread.p95, spread.max] == [times[rank] for rank in ranks]


def test_percentiles_from_a_histogram_are_marked(file, figures):
    counts = {"explicitBounds": [1, 2.5], "bucketCounts": [10, 80, 10], "count": 100}
    point = {**counts, "sum": 190, "min": 0.6, "max": 3, "timeUnixNano": START}
    point["attributes"] = attributes({"otelhooks.subscriber": "h", "otelhooks.event": "a.b"})
    metric = {"name": "otelhooks.handler.duration", "histogram": {"dataPoints": [point]}}
    file.parent.mkdir()
    file.write_text(json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}))
    (row,) = figures()["subscribers"]
    found = [row[key] for key in ("calls", "total", "p50", "max", "estimated")]
    assert found == [100, 190, 1.75, 3, True]
    file.write_text(file.read_text().replace("190", '"NaN"'))
    assert figures()["skipped_lines"] == 1


def test_a_recording_that_comes_in_pieces_ends_as_if_read_at_once(file, figures):
    whole = next(RECORDED.iterdir()).read_bytes()
    file.parent.mkdir()
    for end in [*range(0, len(whole), 9_973), len(whole)]:
        with file.open("ab") as growing:
            growing.write(whole[file.stat().st_size : end])
        assert figures()["skipped_lines"] <= 1
    assert figures() == figures(Index(RECORDED))


def test_a_file_that_is_there_twice_counts_once_and_outlives_the_original(file, figures):
    (original,) = shutil.copytree(RECORDED, file.parent).iterdir()
    expected = figures()
    file.with_suffix(".jsonl.gz").write_bytes(gzip.compress(original.read_bytes()))
    assert figures() == expected
    original.unlink()
    assert figures() == expected


def test_a_file_that_is_replaced_is_read_anew(file, figures):
    write(file, hook("old", 0, 1))
    assert calls(figures()) == 1
    file.unlink()
    write(file, hook("new", 0, 1), hook("new", 1, 2))
    assert [(row["name"], row["calls"]) for row in figures()["subscribers"]] == [("new", 2)]
    shutil.rmtree(file.parent)
    assert calls(figures()) == 0


@pytest.mark.parametrize("harm", [os.unlink, lambda index: index.write_bytes(b"junk" * 9000)])
def test_the_index_may_be_deleted_or_damaged_while_in_use(file, monkeypatch, harm, figures):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := file.parent.parent / "cache"))
    write(file, hook("h", 0, 1))
    figures()
    harm(*cache.rglob("*.sqlite"))
    write(file, hook("h", 1, 2))
    assert calls(figures()) == 2


def test_an_index_goes_when_its_recording_has_and_nothing_else_is_written(programs, report):
    out = shutil.copytree(RECORDED, programs.folder / "out")
    before = set(programs.folder.rglob("*"))
    report()
    cache = programs.folder / "home" / ".cache"
    assert all(path.is_relative_to(cache) for path in set(programs.folder.rglob("*")) - before)
    (index,) = cache.rglob("*.sqlite")
    assert index.parent.stat().st_mode & 0o777 == 0o700
    shutil.rmtree(out)
    report(RECORDED)
    assert not index.parent.exists()


def test_the_index_works_without_a_cache_folder(programs, report):
    expected = report(RECORDED)
    programs.env["XDG_CACHE_HOME"] = str(programs.folder / programs.write("", "a file"))
    assert report(RECORDED) == expected


def test_commands_share_an_index(file, figures):
    for number in range(40):
        write(file, *(hook(f"h{number}", at, at + 1) for at in range(50)))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(figures, [Index(file.parent) for _ in range(4)])
    assert [*map(calls, found)] == [2000] * 4


def test_a_second_process_reads_the_same_and_tells_what_went_wrong(file, figures, monkeypatch):
    shutil.copytree(RECORDED, file.parent)
    expected = figures(Index(RECORDED))
    monkeypatch.setattr(following, "_BYTES_FOR_A_SECOND_PROCESS", 0)
    assert figures() == expected
    with pytest.raises(IsADirectoryError):
        list(lines.read_ahead([(file.parent, 0)]))
