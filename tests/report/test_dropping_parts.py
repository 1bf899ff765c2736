"""One writer adds a line while another drops old parts. Every line must stay in the sums."""

import json
import random
import threading

import pytest

from otelhooks.export.recording import parts

LIMIT = 10_000
METRIC = {"name": "count", "sum": {"dataPoints": [{"attributes": [], "asInt": "1"}]}}
ONE = json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [METRIC]}]}]}).encode() + b"\n"


def fill(folder):
    """Write more than the limit, in lines that each need a part of their own."""
    writer = parts.Parts(folder, LIMIT)
    for seed in range(12):
        writer.append(random.Random(seed).randbytes(LIMIT // 10) + b"\n")


def total(folder):
    (resource,) = json.loads(parts.added_up(list(folder.iterdir())))["resourceMetrics"]
    (metric,) = resource["scopeMetrics"][0]["metrics"]
    return int(metric["sum"]["dataPoints"][0]["asInt"])


@pytest.fixture
def once_summed(monkeypatch):
    """Steps to take when a writer has summed the parts that it is about to delete."""
    steps, added_up = [], parts.added_up

    def add_up_and_step(files):
        sums = added_up(files)
        while steps:
            steps.pop()()
        return sums

    monkeypatch.setattr(parts, "added_up", add_up_and_step)
    return steps


def test_a_line_added_to_an_old_part_during_a_drop_stays_in_the_sums(tmp_path, once_summed):
    idle = parts.Parts(tmp_path, LIMIT)
    idle.append(ONE)
    once_summed.append(lambda: idle.append(ONE))
    fill(tmp_path)
    assert not once_summed and total(tmp_path) == 2


def test_a_line_whose_writer_is_held_up_during_a_drop_stays_in_the_sums(
    tmp_path, once_summed, monkeypatch
):
    slow, append = parts.Parts(tmp_path, LIMIT), parts.append
    writing = threading.Thread(target=slow.append, args=[ONE], daemon=True)
    held, go_on = threading.Event(), threading.Event()

    def append_when_let(file, data):
        if threading.current_thread() is writing:
            held.set()
            go_on.wait()
        return append(file, data)

    def let_it_write():
        go_on.set()
        writing.join()

    slow.append(ONE)
    monkeypatch.setattr(parts, "append", append_when_let)
    writing.start()
    held.wait()
    once_summed.append(let_it_write)
    fill(tmp_path)
    let_it_write()
    fill(tmp_path)
    assert total(tmp_path) == 2
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1.15 * LIMIT
