import base64
import json
import stat

import pytest
from google.protobuf.json_format import MessageToDict

from otelhooks.testing.harness.receiver import REQUEST_TYPES
from tests.report.recorded import Recorded
from tests.support.programs import ROOT
from tests.support.receiver import IDS, Receiver
from tests.support.timeouts import impatient, with_timeouts

EXAMPLE = ROOT / "examples" / "slow_subscriber.py"


def as_the_collector_writes(receiver, file):
    requests = [request for signal in REQUEST_TYPES for request in receiver.requests(signal)]
    text = "\n".join(json.dumps(MessageToDict(r, use_integers_for_enums=True)) for r in requests)
    file.write_text(IDS.sub(lambda m: m[1] + base64.b64decode(m[2]).hex(), text))


def facts(report):
    rows = [(r["name"], r["calls"], r["denials"], r["slow_at"]) for r in report["subscribers"]]
    stays = [(row["status"], row["count"], row["now_there"]) for row in report["statuses"]]
    return sorted(rows), report["events"], report["denials"], sorted(stays)


@pytest.mark.parametrize("takes", [tuple(REQUEST_TYPES), ("traces",)], ids=["all", "traces only"])
def test_beside_an_endpoint_both_get_everything_once(programs, report, takes):
    with Receiver(takes=takes) as receiver:
        programs.otelhooks("run", "--out", "out", EXAMPLE, env=receiver.env)
    recorded = Recorded(programs.folder / "out")
    assert [(e.name, e.attributes) for e in recorded.events()] == [
        (e.name, e.attributes) for e in receiver.events()
    ]
    assert recorded.spans("hook ") == receiver.spans("hook ")
    as_the_collector_writes(receiver, programs.folder / "collector.json")
    assert facts(report("collector.json")) == facts(report())


def test_each_process_has_a_private_file(programs, report):
    source = """
        import multiprocessing, os, otelhooks
        otelhooks.add_hook("a.b", id)
        def work():
            os.chdir("/")
            otelhooks.fire_hook("a.b")
        if __name__ == "__main__":
            otelhooks.fire_hook("a.b")
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=work)
                child.start()
                child.join()
    """
    programs.run(source, "--out", "out", "--handler-spans", "slow")
    out = programs.folder / "out"
    assert [stat.S_IMODE(p.stat().st_mode) for p in (out, *out.iterdir())] == [0o700, *[0o600] * 3]
    found = report()
    assert found["events"] == {"a.b": 3}
    assert found["subscribers"][0]["calls"] == 3


def test_an_application_with_its_own_providers_is_recorded_too(programs, report):
    source = """
        from opentelemetry import metrics, trace
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.trace import TracerProvider
        import otelhooks
        trace.set_tracer_provider(TracerProvider())
        metrics.set_meter_provider(MeterProvider())
        otelhooks.add_hook("a.b", id)
        tracer = trace.get_tracer("app")
        with tracer.start_as_current_span("request \\ud800", attributes={"n": [1]}):
            otelhooks.fire_hook("a.b")
    """
    programs.run(source, "--out", "out")
    recorded = Recorded(programs.folder / "out")
    assert [span.name for span in recorded.spans()] == ["request ?", "hook builtins.id"]
    assert recorded.count("otelhooks.handler.duration") == len(recorded.events()) == 1


def test_a_folder_that_cannot_be_written_costs_one_warning(programs):
    programs.write("", "file")
    source = "import otelhooks; otelhooks.fire_hook('a.b'); print('ran')"
    result = programs.run(impatient(source), "--out", "file/out")
    assert result.stdout == "ran\n"
    assert result.stderr.count("can't record in") == 1


def test_a_recording_from_the_first_release_still_opens(report):
    found = report(ROOT / "tests" / "released" / "0.1.0" / "recording")
    assert facts(found)[0] == [
        ("__main__.audit", 34, 0, None),
        ("__main__.needs_review", 22, 2, None),
        ("__main__.notify_owner", 20, 0, "/app/slow_subscriber.py:34 in owner_of"),
    ]
    assert found["skipped_lines"] == 0
    assert found["jobs"][0]["endings"] == {"completed": 8}
    assert facts(found)[3] == [("doing", 6, 2), ("done", 0, 6), ("review", 6, 0), ("todo", 8, 0)]


@pytest.mark.parametrize("events", ["log", "both"])
def test_events_as_logs_need_no_endpoint(programs, report, events):
    programs.otelhooks("run", "--out", "out", "--events", events, EXAMPLE)
    found = report()
    assert facts(found)[3][0] == ("doing", 6, 2)
    assert found["drops"] == []
    assert found["denials"][0]["count"] == 2
    assert found["jobs"][0]["endings"] == {"completed": 8}


@pytest.mark.parametrize("flags", [(), ("--out", "first")])
def test_configure_starts_or_moves_the_recording_of_a_running_program(programs, report, flags):
    source = """
        import otelhooks
        otelhooks.add_hook("a.b", id)
        otelhooks.configure(out="out")
        otelhooks.fire_hook("a.b")
    """
    programs.run(source, *flags)
    found = report()
    assert found["events"] == {"a.b": 1}
    assert found["subscribers"][0]["calls"] == 1


@pytest.mark.parametrize(
    ("act", "kept"),
    [
        ("shutil.rmtree('out')", 1),
        ("os.rename(file, 'rotated')", 1),
        ("os.rename(file, 'out/rotated.jsonl')", 2),
        ("os.truncate(file, 0)", 1),
    ],
)
def test_a_file_that_is_removed_or_rotated_is_made_anew_with_the_totals(
    programs, report, act, kept
):
    source = f"""
        import glob, os, otelhooks, shutil
        otelhooks.fire_hook("a.before")
        otelhooks.flush()
        (file,) = glob.glob("out/*")
        {act}
        otelhooks.fire_hook("a.after")
    """
    programs.run(source, "--out", "out")
    found = report()
    assert found["events"] == {"a.before": 1, "a.after": 1}
    assert found["spans"] == kept


def test_a_span_too_large_for_a_line_is_counted_and_the_rest_are_read(programs, report):
    source = """
        import otelhooks
        from opentelemetry import trace
        trace.get_tracer("app").start_span("huge", attributes={"text": "\\0" * 2**24}).end()
        otelhooks.fire_hook("a.b")
    """
    # On a busy machine, encoding that span takes longer than the last flush would wait.
    programs.run(with_timeouts(source, PATIENCE=30), "--out", "out")
    found = report()
    assert found["skipped_lines"] == 0
    assert found["spans"] == 1
    assert found["drops"] == [{"item": "recorded_item", "reason": "export_failed", "count": 1}]


def test_a_full_disk_leaves_no_half_of_a_line(programs, report):
    source = """
        import otelhooks, resource
        otelhooks.fire_hook("a.b")
        otelhooks.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        for _ in range(100):
            otelhooks.fire_hook("a.b")
    """
    assert (
        "can't record in" in programs.run(with_timeouts(source, RETRY_FOR=0), "--out", "out").stderr
    )
    assert report()["skipped_lines"] == 0
    assert report()["spans"] == 1
