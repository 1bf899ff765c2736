"""A recording leaves the last of its disk to the program."""

import shutil

import pytest

from otelhooks.export.recording.disk import is_there_room

MB = 10**6

# The disk holds the recording, and a file that the program makes and removes.
FILLS_A_DISK = """
    import otelhooks, pathlib, shutil
    def usage(_, total=1_000_000):
        used = sum(file.stat().st_size for file in pathlib.Path("out").iterdir())
        return total, used, total - used
    def work(name):
        for _ in range(10):
            otelhooks.tool(lambda: None, name=name)()
        print(otelhooks.flush())

    shutil.disk_usage, large = usage, pathlib.Path("out/large")
    work("before")
    large.write_bytes(bytes(usage(0)[2] - 250_000))
    work("during")
    assert usage(0)[2] > 240_000
    large.unlink()
    work("after")
"""


@pytest.mark.parametrize("flags", [(), ("--out-max", "10MB")], ids=["plain", "out_max"])
def test_a_recording_counts_its_drops_on_a_full_disk_and_resumes_with_room(programs, report, flags):
    done = programs.run(FILLS_A_DISK, "--out", "out", *flags)
    assert done.stdout == "True\nFalse\nTrue\n"
    assert done.stderr.count("is nearly full") == 1
    assert report()["drops"] == [{"item": "recorded_item", "reason": "disk_full", "count": 10}]
    text = " ".join(programs.otelhooks("report", "out").stdout.split())
    assert "The disk was nearly full" in text and "after" in text


def test_a_run_that_ends_on_a_full_disk_still_records_the_count(programs, report):
    programs.run(FILLS_A_DISK.partition("large.unlink")[0], "--out", "out")
    assert [drop["reason"] for drop in report()["drops"]] == ["disk_full"]


@pytest.mark.parametrize(
    ("total", "free", "has_room"),
    [
        (5 * MB, 2 * MB, True),
        (5 * MB, 1 * MB, False),
        (512 * MB, 200 * MB, True),
        (512 * MB, 100 * MB, False),
        (2_000_000 * MB, 1000 * MB, True),
        (2_000_000 * MB, 500 * MB, False),
        (0, 0, True),
    ],
)
def test_the_reserve_suits_the_disk(tmp_path, monkeypatch, total, free, has_room):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (total, total - free, free))
    assert is_there_room(tmp_path, 1000, is_urgent=False) == has_room
