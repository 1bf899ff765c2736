"""What children leave for their parent is complete, and takes a bounded amount of disk."""

import os
from bisect import bisect_left
from collections import Counter

import pytest

from otelhooks.telemetry import names
from otelhooks.telemetry.metrics import children
from otelhooks.telemetry.metrics.children import Relay, SumsFile
from otelhooks.telemetry.metrics.points import MAX_SERIES, Points
from otelhooks.telemetry.metrics.totals import Totals
from tests.support.timeouts import with_timeouts


@pytest.fixture
def sizes(monkeypatch, tmp_path):
    """Gives the size of each temporary file."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("_OTELHOOKS_TALLIES", str(tmp_path / f"totals-{os.getpid()}"))
    return lambda: [file.stat().st_size for file in tmp_path.rglob("*")]


def hand_in(events):
    totals = Totals()
    for event in events:
        totals.points.point(names.EVENTS, ((names.EVENT, event),)).add(1)
    assert SumsFile.of_the_top_process().hand_in(totals)


def collected():
    SumsFile.of_the_top_process().collect(totals := Totals())
    return {labels[names.EVENT]: point.sum for labels, point in totals.points.of(names.EVENTS)}


def test_any_number_of_children_share_one_small_file(sizes, monkeypatch):
    monkeypatch.setattr(children, "_MAX_UNSUMMED", 1000)
    for _ in range(200):
        hand_in(["a.b"])
    (size,) = sizes()
    assert size < 2000
    assert collected() == {"a.b": 200}
    assert sizes() == []


def test_names_that_never_repeat_are_summed_as_one(sizes):
    for child in range(3):
        hand_in(f"event.{child}.{number}" for number in range(MAX_SERIES))
    counts = collected()
    assert len(counts) == MAX_SERIES + 1
    assert counts[names.OTHER] == 2 * MAX_SERIES


def test_children_that_end_together_lose_no_count(programs):
    source = """
        import os, otelhooks
        otelhooks.fire_hook("a.b")
        reader, writer = os.pipe()
        for _ in range(20):
            if not os.fork():
                otelhooks.fire_hook("a.b")
                os.close(writer), os.read(reader, 1), os._exit(0)
        os.close(writer)
        [os.wait() for _ in range(20)]
    """
    assert "21  a.b" in programs.run(with_timeouts(source, _MAX_UNSUMMED=0)).stderr


def test_a_long_job_leaves_a_small_file_and_the_same_histogram(sizes):
    def histogram(amounts):
        buckets = Counter(bisect_left(names.HANDLER_DURATION.buckets, each) for each in amounts)
        return buckets, pytest.approx(sum(amounts)), min(amounts), max(amounts)

    relay, measured = Relay(), [1.001**number / 1e5 for number in range(15_000)]
    store = Points()
    store.export_to(relay)
    for amount in measured:
        store.point(names.HANDLER_DURATION, (("a", "b"),)).add(amount)
        store.point(names.EVENTS, ()).add(1)
        relay.note_measurement(amount, None)
    relay.write()
    assert sum(sizes()) < 10_000
    relay.file.collect(read := Points())
    assert [total.sum for _, total in read.of(names.EVENTS)] == [15_000]
    ((_, total),) = read.of(names.HANDLER_DURATION)
    again = list(total.measurements(names.HANDLER_DURATION.buckets))
    assert histogram(again) == histogram(measured)
    assert sizes() == []


@pytest.mark.parametrize("temporality", ["cumulative", "delta"], ids=["our sums", "the SDK's"])
def test_a_parent_exports_its_short_lived_childrens_sums_once(programs, receiver, temporality):
    source = """
        import os, otelhooks, otelhooks.kit
        otelhooks.add_hook("a.b", id)
        otelhooks.fire_hook("a.b")
        for _ in range(2):
            with otelhooks.kit.short_lived_forks():
                if not os.fork():
                    for _ in range(5):
                        otelhooks.fire_hook("a.b")
                    os._exit(0)
                os.wait()
    """
    preference = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": temporality}
    programs.run(source, env=receiver.env | preference)
    assert receiver.count("otelhooks.events") == 11
    (point,) = receiver.points("otelhooks.handler.duration")
    assert point.count == 11
    assert point.exemplars


@pytest.mark.parametrize("temporality", ["cumulative", "delta"], ids=["our sums", "the SDK's"])
def test_a_childs_exemplar_has_the_amount_of_its_own_span(programs, receiver, temporality):
    source = """
        import os, otelhooks, otelhooks.kit
        otelhooks.fire_hook("a.b")
        with otelhooks.kit.short_lived_forks():
            if not os.fork():
                for tokens in (70, 250, 100):  # They share a bucket.
                    with otelhooks.operation("llm", name="model") as call:
                        call.set(usage={"input_tokens": tokens})
                os._exit(0)
            os.wait()
    """
    preference = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": temporality}
    programs.run(source, env=receiver.env | preference)
    tokens = {span.id: span.attributes[names.INPUT_TOKENS] for span in receiver.spans("chat")}
    (point,) = receiver.points(names.TOKEN_USAGE.name)
    (exemplar,) = point.exemplars
    assert (exemplar.as_int or exemplar.as_double) == tokens[exemplar.span_id]
