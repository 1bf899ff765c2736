"""What the OTLP specification asks of a client, over each protocol."""

import base64
import threading

import pytest
import trustme

from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.otlp.over_http import _seconds_until
from tests.support.receiver import Answer, Receiver
from tests.support.timeouts import impatient, with_timeouts

FIRE = "import otelhooks; otelhooks.add_hook('a.b', id); otelhooks.fire_hook('a.b')"
AS_SPANS = ("--events", "span")


def attempts(receiver, signal="traces"):
    return [attempt for attempt in receiver.attempts if attempt.signal == signal]


def in_turn(signal, *answers):
    """Gives these answers to the first requests of one signal."""
    left = list(answers)
    return lambda asked, _: left.pop(0) if left and asked == signal else None


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_refusal_for_good_is_counted_and_blocks_nothing(programs, protocol, status):
    source = """
        import otelhooks
        otelhooks.fire_hook("a.refused")
        print(otelhooks.flush())
        otelhooks.fire_hook("a.fine")
    """
    with Receiver(protocol) as receiver:
        receiver.answer = in_turn("traces", Answer(status))
        done = programs.run(source, *AS_SPANS, env=receiver.env)
    assert done.stdout == "False\n"
    assert len(attempts(receiver)) == 2
    assert [event.name for event in receiver.events()] == ["a.fine"]
    assert receiver.dropped() == {("event", "export_failed"): 1, ("span", "export_failed"): 1}
    assert done.stderr.endswith(" refused\n")


def test_a_request_that_is_too_large_is_split_and_only_a_giant_is_lost(programs, protocol):
    source = """
        import otelhooks
        from opentelemetry import trace
        for number in range(300):
            otelhooks.fire_hook(f"a.{number}", {"text": "x" * 100, "prompt": "y" * 1000})
            if number == 150:
                trace.get_tracer("app").start_span("giant", attributes={"x": "x" * 10**5}).end()
    """
    with Receiver(protocol, max_bytes=20_000) as receiver:
        programs.run(source, *AS_SPANS, "--capture", "content", env=receiver.env)
    assert [event.name for event in receiver.events()] == [f"a.{n}" for n in range(300)]
    assert receiver.count("otelhooks.events") == 300
    assert receiver.dropped() == {("span", "export_failed"): 1}


@pytest.mark.parametrize("status", [429, 503])
def test_the_wait_that_the_backend_asks_for_is_kept_even_at_exit(programs, protocol, status):
    with Receiver(protocol) as receiver:
        receiver.answer = in_turn("traces", Answer(status, retry_after=1))
        source = with_timeouts(FIRE, _FIRST_PAUSE=0.01)
        assert programs.run(source, env=receiver.env).stderr == ""
    first, second = attempts(receiver)
    assert second.at - first.at >= 1
    assert len(receiver.events()) == 1


def test_retry_after_may_be_a_date():
    assert _seconds_until("Fri, 01 Jan 2100 00:00:00 GMT") > 10**8
    assert _seconds_until("soon") is None


def test_grpc_is_not_retried_when_it_is_exhausted_and_names_no_wait(programs):
    with Receiver("grpc") as receiver:
        receiver.answer = in_turn("traces", Answer(429))
        assert "1 event (export_failed)" in programs.run(FIRE, env=receiver.env).stderr
    assert len(attempts(receiver)) == 1


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
@pytest.mark.parametrize(("events", "signal"), [("log", "logs"), ("span", "traces")])
def test_what_a_partial_success_rejects_is_counted(programs, protocol, events, signal):
    source = "import otelhooks; [otelhooks.fire_hook('a.b') for _ in range(10)]"
    with Receiver(protocol) as receiver:
        receiver.answer = in_turn(signal, Answer(rejected=3))
        env = receiver.env | {f"OTEL_{each}_SCHEDULE_DELAY": "600000" for each in ("BSP", "BLRP")}
        stderr = programs.run(source, "--events", events, env=env).stderr
    assert receiver.dropped()["event", "rejected"] == 3
    assert len(attempts(receiver, signal)) == 1
    assert "3 events (rejected)" in stderr and "over quota" in stderr


@pytest.mark.fault
def test_at_exit_a_backend_that_has_been_slow_is_given_longer(programs, protocol):
    source = f"{FIRE}; otelhooks.flush(); [otelhooks.fire_hook('a.b') for _ in range(3)]"
    with Receiver(protocol) as receiver:
        receiver.answer = lambda *_: threading.Event().wait(0.6) and None  # The backend's pace.
        env = {**receiver.env, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2"}
        assert programs.run(with_timeouts(source, PATIENCE=0.3), env=env).stderr == ""
    assert len(receiver.events()) == receiver.count("otelhooks.events") == 4


def test_a_queue_is_bounded_in_bytes(programs, receiver):
    source = """
        import otelhooks
        for _ in range(100):
            otelhooks.fire_hook("a.b", {"prompt": "x" * 8000})
    """
    env = {**receiver.env, "OTEL_BLRP_SCHEDULE_DELAY": "600000"}
    programs.run(with_timeouts(source, MAX_BYTES=85_000), "--capture", "content", env=env)
    assert len(receiver.events()) == 10
    assert receiver.dropped() == {("event", "queue_full"): 90}


EMPTY = """
    EXPORTER_OTLP_COMPRESSION EXPORTER_OTLP_TIMEOUT EXPORTER_OTLP_HEADERS EXPORTER_OTLP_INSECURE
    EXPORTER_OTLP_TRACES_ENDPOINT EXPORTER_OTLP_CERTIFICATE METRICS_EXEMPLAR_FILTER SDK_DISABLED
    EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE METRIC_EXPORT_INTERVAL METRIC_EXPORT_TIMEOUT
    EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION TRACES_SAMPLER TRACES_SAMPLER_ARG
    TRACES_EXPORTER BSP_SCHEDULE_DELAY ATTRIBUTE_COUNT_LIMIT SPAN_EVENT_COUNT_LIMIT SERVICE_NAME
    RESOURCE_ATTRIBUTES PROPAGATORS
"""
ALLOWED = {
    "empty": dict.fromkeys(EMPTY.split(), ""),
    "capitals": {
        "EXPORTER_OTLP_COMPRESSION": "GZIP",
        "METRICS_EXEMPLAR_FILTER": "ALWAYS_ON",
        "TRACES_SAMPLER": "Always_On",
        "TRACES_EXPORTER": "OTLP",
        "EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "LowMemory",
    },
    "none and zero": {
        "EXPORTER_OTLP_COMPRESSION": "none",
        "EXPORTER_OTLP_TIMEOUT": "0",
        "BSP_SCHEDULE_DELAY": "0",
        "METRIC_EXPORT_TIMEOUT": "0",
    },
}


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
@pytest.mark.parametrize("values", ALLOWED)
def test_values_that_the_specification_allows_are_accepted(programs, protocol, values):
    env = {f"OTEL_{name}": value for name, value in ALLOWED[values].items()}
    with Receiver(protocol) as receiver:
        assert programs.run(FIRE, env=receiver.env | env).stderr == ""
    assert receiver.span("hook ").parent == receiver.event("a.b").span_id
    assert receiver.count("otelhooks.handler.duration") == 1


@pytest.mark.parametrize(("given", "seconds"), [("0.5", 0.5), ("30", 30), ("500", 0.5), ("", 10)])
def test_a_time_out_is_in_seconds_or_in_milliseconds(monkeypatch, given, seconds):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", given)
    assert Endpoint.for_signal("traces").timeout == seconds


def test_delta_temporality_sends_each_measurement_once(programs, receiver):
    env = {**receiver.env, "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta"}
    programs.run(f"{FIRE}; otelhooks.flush(); otelhooks.fire_hook('a.b')", env=env)
    scopes = [r.resource_metrics[0].scope_metrics[0] for r in receiver.requests("metrics")]
    sums = [m.sum for scope in scopes for m in scope.metrics if m.name == "otelhooks.events"]
    assert [(s.aggregation_temporality, s.data_points[0].as_int) for s in sums] == [(1, 1)] * 2


def test_headers_are_decoded_and_a_wrong_one_is_not_quoted(programs, protocol):
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20abc==, Bearer hunter2"}
    with Receiver(protocol) as receiver:
        stderr = programs.run(FIRE, env=receiver.env | headers).stderr
    assert attempts(receiver)[0].headers["authorization"] == "Basic abc=="
    assert "item 2 of OTEL_EXPORTER_OTLP_HEADERS" in stderr and "hunter2" not in stderr


def test_a_login_in_the_url_survives_a_redirect(programs, receiver):
    url = f"http://ann:p%40ss@127.0.0.1:{receiver.port}/moved"
    programs.run(FIRE, env={"OTEL_EXPORTER_OTLP_ENDPOINT": url})
    login = attempts(receiver)[0].headers["authorization"].removeprefix("Basic ")
    assert base64.b64decode(login) == b"ann:p@ss"
    assert len(receiver.events()) == 1


@pytest.mark.parametrize("is_trusted", [True, False])
def test_mutual_tls_delivers_only_to_a_trusted_backend(programs, protocol, is_trusted):
    authority = trustme.CA()
    client = authority.issue_cert("client.example")
    files = {
        "CERTIFICATE": (authority if is_trusted else trustme.CA()).cert_pem,
        "CLIENT_CERTIFICATE": client.cert_chain_pems[0],
        "CLIENT_KEY": client.private_key_pem,
    }
    env = {
        f"OTEL_EXPORTER_OTLP_{name}": programs.write(pem.bytes().decode(), name)
        for name, pem in files.items()
    }
    with Receiver(protocol, authority=authority) as receiver:
        stderr = programs.run(
            FIRE if is_trusted else impatient(FIRE), env=receiver.env | env
        ).stderr
    assert len(receiver.events()) == is_trusted
    assert ("not exported" in stderr) == (not is_trusted)


@pytest.mark.parametrize("variable", ["OTEL_SPAN_EVENT_COUNT_LIMIT", "OTEL_EXPORTER_OTLP_PROTOCOL"])
def test_guards_and_plugins_hold_when_telemetry_cannot_start(programs, receiver, variable):
    programs.write(
        """
        import otelhooks
        class Plugin(otelhooks.BaseEventHook):
            label, name, description, version = "plugin", "Plugin", "Prints", "1.0"
            compatible_framework_version, authors, event_types = ">=0.1", ["us"], ["a.b"]
            def on_triggered(self, event):
                print("heard")
        """,
        "plugin.py",
    )
    source = """
        import contextlib, otelhooks
        with contextlib.suppress(ValueError):
            otelhooks.configure(plugins=["plugin:Plugin"])
        otelhooks.fire_hook("a.b")
    """
    assert programs.python(source, env=receiver.env | {variable: "pigeon"}).stdout == "heard\n"


def test_a_delta_that_never_arrives_is_counted(programs, receiver):
    receiver.answer = lambda signal, _: Answer(503) if signal == "metrics" else None
    env = {**receiver.env, "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta"}
    stderr = programs.run(with_timeouts(FIRE, RETRY_FOR=0), env=env).stderr
    assert "2 metric points (export_failed)" in stderr


@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "10.0.0.0/8, 127.0.0.0/8"])
def test_no_proxy_takes_a_host_or_a_range_and_a_header_any_letters(programs, receiver, no_proxy):
    with Receiver(takes=()) as proxy:
        env = {
            "http_proxy": proxy.url,
            "no_proxy": no_proxy,
            "OTEL_EXPORTER_OTLP_HEADERS": "a=%C3%A9",
        }
        programs.run(FIRE, env=receiver.env | env)
    assert proxy.attempts == []
    assert attempts(receiver)[0].headers["a"].encode("latin-1") == "é".encode()
