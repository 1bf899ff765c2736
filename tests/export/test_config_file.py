"""`OTEL_CONFIG_FILE` says what is exported, and the other variables then have no say."""

import json
from importlib.util import find_spec

import pytest

from tests.support.receiver import Answer, Receiver

needs_the_parser = pytest.mark.skipif(
    not find_spec("opentelemetry.configuration"), reason="this SDK can't read a configuration file"
)

PROGRAM = """
    import os, otelhooks
    from opentelemetry import propagate, trace
    os.chdir("home")
    otelhooks.add_hook("a.b", id)
    otelhooks.fire_hook("a.b")
    otelhooks.fire_hook("a.loose")
    trace.get_tracer("strands").start_span("cycle", attributes={"prompt": "private"}).end()
    print(*sorted(propagate.get_global_textmap().fields))
"""


def exporting_to(backend, **more):
    def otlp(signal):
        headers = [{"name": "api-key", "value": "a,b=c"}]
        if backend.protocol == "grpc":
            return {"exporter": {"otlp_grpc": {"endpoint": backend.url, "headers": headers}}}
        url = f"{backend.url}/v1/{signal}"
        return {"exporter": {"otlp_http": {"endpoint": url, "headers": headers}}}

    return {
        "file_format": "1.0",
        "resource": {"attributes": [{"name": "service.name", "value": "shop"}]},
        "tracer_provider": {"processors": [{"batch": otlp("traces")}]},
        "logger_provider": {"processors": [{"simple": otlp("logs")}]},
        "meter_provider": {"readers": [{"periodic": otlp("metrics")}]},
        **more,
    }


@pytest.fixture
def env_for(programs, receiver):
    """The environment for a file. Its other variables name `receiver`, which must get nothing."""

    def write(content):
        is_json = isinstance(content, dict)
        name = "otel.json" if is_json else "otel.yaml"
        if content is not None:
            programs.write(json.dumps(content) if is_json else content, name)
        ignored = {
            "OTEL_EXPORTER_OTLP_HEADERS": "token=secret",
            "OTEL_SERVICE_NAME": "ignored",
            "OTEL_TRACES_SAMPLER": "always_off",
        }
        return {**receiver.env, **ignored, "OTEL_CONFIG_FILE": name}

    yield write
    assert receiver.attempts == []


@needs_the_parser
def test_the_file_is_obeyed_and_a_librarys_spans_are_still_screened(programs, env_for, protocol):
    with Receiver(protocol) as backend:
        file = exporting_to(backend, propagator={"composite_list": "baggage"})
        done = programs.run(PROGRAM, env=env_for(file))
    assert done.stdout == "baggage\n"
    assert done.stderr == ""
    assert [(each.name, each.via) for each in backend.events()][1:] == [("a.loose", "log")]
    assert backend.count("otelhooks.events") == 2
    assert backend.span("hook ").resource["service.name"] == "shop"
    assert backend.span("cycle").attributes == {}
    sent = {(each.headers["api-key"], each.headers.get("token")) for each in backend.attempts}
    assert sent == {("a,b=c", None)}


@needs_the_parser
def test_the_files_sampler_and_views_apply(programs, env_for):
    with Receiver() as backend:
        file = exporting_to(backend)
        file["tracer_provider"]["sampler"] = {"always_off": {}}
        view = {"selector": {"instrument_name": "otelhooks.events"}, "stream": {"name": "fired"}}
        file["meter_provider"]["views"] = [view]
        programs.run(PROGRAM, env=env_for(file))
    assert backend.spans() == []
    assert backend.count("fired") == 2
    assert backend.count("otelhooks.events") == 0


@needs_the_parser
def test_losses_are_still_counted(programs, env_for):
    with Receiver() as backend:
        backend.answer = lambda signal, _: Answer(400) if signal == "traces" else None
        programs.run(PROGRAM, env=env_for(exporting_to(backend)))
    assert backend.dropped()["span", "export_failed"] == 3


@needs_the_parser
def test_the_file_may_name_an_exporter_that_is_not_otlp(programs, env_for):
    file = 'file_format: "1.0"\ntracer_provider: {processors: [simple: {exporter: {console: }}]}'
    assert '"name": "emit a.b"' in programs.run(PROGRAM, env=env_for(file)).stdout


@pytest.mark.parametrize(
    "file",
    [
        'file_format: "1.0"\ndisabled: true # for now\n',
        'file_format: "1.0"\ndisabled: ${SWITCHED_OFF:-true}\n',
        {"file_format": "1.0", "disabled": True},
    ],
    ids=["yaml", "reference", "json"],
)
def test_disabled_is_the_emergency_switch(programs, env_for, file):
    assert programs.run(PROGRAM, "--out", "out", env=env_for(file)).stderr == ""
    assert not (programs.folder / "out").exists()


@needs_the_parser
@pytest.mark.parametrize(
    ("file", "why"),
    [(None, "not found"), ("a: [", "parse YAML"), ("tracer_provider: 3", "match schema")],
)
def test_a_wrong_file_gets_one_message(programs, env_for, file, why):
    said = programs.run(PROGRAM, env=env_for(file)).stderr.splitlines()
    assert "OTEL_CONFIG_FILE" in said[0] and why in said[0]
    assert said[1].startswith("otelhooks: 2 events")


def test_an_sdk_that_cannot_read_it_gets_one_message(programs, env_for):
    source = f"\n    import sys; sys.modules['opentelemetry.configuration'] = None{PROGRAM}"
    said = programs.run(source, env=env_for('file_format: "1.0"')).stderr
    assert said.count("needs the package opentelemetry-configuration") == 1


@needs_the_parser
def test_doctor_says_what_is_in_force(programs, env_for):
    def doctor(file, status):
        done = programs.otelhooks("doctor", "--no-import", env=env_for(file), status=status)
        return " ".join(done.stdout.split())

    assert "OTEL_CONFIG_FILE failed" in doctor(None, status=1)
    with Receiver() as backend:
        said = doctor(exporting_to(backend), status=0)
    assert "OTEL_CONFIG_FILE applied" in said
    assert f"traces accepted 127.0.0.1:{backend.port}" in said
