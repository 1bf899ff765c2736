"""What each release wrote and documented still works. The folders here never change.

| In a release's folder | Is |
|---|---|
| `recording/`, `report.json` | A recording, and what that release's `report --json` made of it |
| `examples/` | The Python examples that were new in its docs, each with the output that they show |
| `settings/` | Files with the settings that were new in it |

If a test here fails, fix the product. CONTRIBUTING.md says how a release adds its folder.
"""

import dataclasses
import hashlib
import json
import tomllib
from pathlib import Path

import pytest

from otelhooks import settings
from otelhooks.core.version import __version__

HERE = Path(__file__).parent
CHECKSUMS = {
    "0.1.0": "647e2b2a26914386fb5c19dc4970b04d698081e05d8e72829d5b290caa3414d5",
    "0.2.0": "7162e073f09b0d508c69eb4115c0eb2a902e748998894fd57b37d1a3f91a88e8",
}
# That release cut these down to the metric's maximum, which was less than a call in a trace.
CORRECTED = {
    "0.1.0": {
        "__main__.audit": {"max": 0.001530072, "p95": 0.001201014},
        "__main__.needs_review": {"max": 0.000131065},
        "__main__.notify_owner": {"max": 0.300266518, "p95": 0.300252692},
    }
}


def released(pattern):
    files = [file for release in CHECKSUMS for file in sorted((HERE / release).glob(pattern))]
    assert files, pattern
    return pytest.mark.parametrize("file", files, ids=[str(f.relative_to(HERE)) for f in files])


def assert_only_keys_were_added(then, now, path=""):
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), path
        for key, value in then.items():
            assert_only_keys_were_added(value, now[key], f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for at, value in enumerate(then):
            assert_only_keys_were_added(value, now[at], f"{path}[{at}]")
    elif isinstance(then, float):  # From Python 3.12, `sum` rounds differently.
        assert now == pytest.approx(then, rel=1e-9), path
    else:
        assert now == then, path


def test_every_release_has_a_folder():
    assert set(CHECKSUMS) == {folder.name for folder in HERE.glob("[0-9]*")}
    assert __version__ in CHECKSUMS


@pytest.mark.parametrize("release", CHECKSUMS)
def test_its_files_are_unchanged(release):
    checksum = hashlib.sha256()
    for file in sorted((HERE / release).rglob("*.*")):
        name = file.relative_to(HERE / release).as_posix()
        checksum.update(name.encode() + b"\0" + file.read_bytes() + b"\0")
    assert checksum.hexdigest() == CHECKSUMS[release]


@released("report.json")
def test_its_recording_gives_the_same_report(report, file):
    then, now = json.loads(file.read_text()), report(file.with_name("recording"))
    for row in then["subscribers"]:
        row |= CORRECTED.get(file.parent.name, {}).get(row["name"], {})
    assert_only_keys_were_added(then, now)
    assert now["events"] == then["events"]  # Its keys are data, so a new one would be wrong.


@released("examples/*.py")
def test_its_example_prints_the_same(programs, file):
    assert programs.python(file.read_text()).stdout == file.with_suffix(".txt").read_text()


@released("settings/*.toml")
def test_its_settings_are_read_as_written(monkeypatch, file):
    monkeypatch.setenv("OTELHOOKS_CONFIG", str(file))
    written, read = tomllib.loads(file.read_text()), dataclasses.asdict(settings.load())
    # The settings hold these in another form than the file does.
    written["jobs"] = [{"target": j} if isinstance(j, str) else j for j in written.get("jobs", ())]
    written["hooks"] = [
        str(file.with_name(each)) if each.endswith(".py") else each
        for each in written.get("hooks", ())
    ]
    if "out_max" in written:
        written["out_max"] = int(written["out_max"].removesuffix("MB")) * 10**6
    read["plugins"] = dict(read["plugins"])
    assert_only_keys_were_added(written, read)
