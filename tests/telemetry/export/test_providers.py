"""`configure` in real processes, against a receiver on a real socket."""

import pytest

from tests.support.receiver import Receiver

LOOSE_AND_CROWDED = """
    from opentelemetry import trace
    from otelhooks import fire_hook
    for n in range(50):
        fire_hook("a.b", {"n": n})
    with trace.get_tracer("app").start_as_current_span("request"):
        for n in range(50, 350):
            fire_hook("a.b", {"n": n})
"""

OWN_PROVIDER = """
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    import otelhooks

    tracer = trace.get_tracer("app")
    {before}
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    {after}
    otelhooks.add_hook("a.b", id)
    with tracer.start_as_current_span("request"):
        otelhooks.fire_hook("a.b")
    print(trace.get_tracer_provider() is provider, [s.name for s in spans.get_finished_spans()])
"""


@pytest.mark.parametrize("told", [True, False], ids=["told", "refusing"])
def test_a_backend_that_takes_only_traces_gets_every_event_quietly(programs, protocol, told):
    env = {"OTEL_LOGS_EXPORTER": "none", "OTEL_METRICS_EXPORTER": "none"} if told else {}
    with Receiver(protocol, takes=["traces"]) as jaeger:
        result = programs.run(LOOSE_AND_CROWDED, env=jaeger.env | env)
    assert [event.data["n"] for event in jaeger.events()] == list(range(350))
    assert result.stderr == ""


@pytest.mark.parametrize("how", ["configure", "instrument"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_an_application_keeps_its_own_provider(programs, receiver, how, when):
    source = OWN_PROVIDER.format_map({"before": "", "after": "", when: f"otelhooks.{how}()"})
    result = programs.python(source, env=receiver.env)
    assert (result.stdout, result.stderr) == ("True ['hook builtins.id', 'request']\n", "")
    assert receiver.spans() == []


def test_events_on_a_span_still_open_at_exit_arrive(programs, receiver):
    source = """
        from opentelemetry import context, trace
        from otelhooks import fire_hook
        context.attach(trace.set_span_in_context(trace.get_tracer("app").start_span("forever")))
        fire_hook("a.b")
    """
    programs.run(source, env=receiver.env)
    assert len(receiver.events("a.b")) == 1


def test_the_applications_own_logs_and_metrics_use_our_providers(programs, receiver):
    source = """
        from opentelemetry import metrics
        metrics.get_meter("app").create_counter("orders").add(2)
    """
    programs.run(source, env=receiver.env)
    assert receiver.count("orders") == 2


def test_with_no_endpoint_no_socket_is_opened(programs):
    source = """
        import sys
        sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
        import otelhooks.auto
        otelhooks.fire_hook("a.b")
        print([name for name in sys.modules if "exporter.otlp" in name])
    """
    result = programs.python(source)
    assert result.stdout == "[]\n"
    assert "1 event" in result.stderr


def test_the_applications_traces_get_what_a_traces_only_backend_would_refuse(programs):
    with Receiver(takes=["traces"]) as receiver:
        result = programs.run(
            """
            from opentelemetry import trace
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
            import otelhooks

            provider = TracerProvider()
            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
            trace.set_tracer_provider(provider)
            with trace.get_tracer("app").start_as_current_span("request"):
                for _ in range(300):
                    otelhooks.fire_hook("a.b")
            provider.shutdown()
            """,
            env=receiver.env,
        )
    assert (len(receiver.events()), result.stderr) == (300, "")


def test_a_rule_that_never_applied_is_named_with_a_backend_too(programs, receiver):
    result = programs.run("pass", "--kanban", "nowhere:Board", env=receiver.env)
    assert "nowhere:Board never applied" in result.stderr
