"""`configure` in real processes, against a receiver on a real socket."""

import pytest

from tests.support.programs import OTELHOOKS, UNTIL_STDIN_CLOSES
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
    assert result.stdout == "True ['hook builtins.id', 'request']\n"
    assert result.stderr == ""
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
    assert len(receiver.events()) == 300
    assert result.stderr == ""


def test_a_rule_that_never_applied_is_named_with_a_backend_too(programs, receiver):
    result = programs.run("pass", "--kanban", "nowhere:Board", env=receiver.env)
    assert "nowhere:Board never applied" in result.stderr


def test_flush_sends_every_signal_and_carries_on(programs, protocol):
    source = f"""
        import otelhooks, select, sys
        otelhooks.add_hook("a.b", id)
        otelhooks.fire_hook("a.b")
        otelhooks.fire_hook("a.loose")
        print(otelhooks.flush(60))
        {UNTIL_STDIN_CLOSES}
        otelhooks.fire_hook("a.b")
    """
    never = dict.fromkeys(("OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY"), "600000")
    with Receiver(protocol) as receiver:
        command = (*OTELHOOKS, "run", programs.write(source))
        with programs.start(*command, env=receiver.env | never) as process:
            assert process.stdout.readline() == "True\n"
            assert len(receiver.events()) == receiver.count("otelhooks.events") == 2
            process.communicate()
    assert len(receiver.events()) == receiver.count("otelhooks.events") == 3


def test_flush_gives_up_at_its_time_out_and_keeps_the_queue(programs, receiver):
    source = f"""
        import otelhooks, select, sys
        otelhooks.fire_hook("a.b")
        print(otelhooks.flush(0.05))
        {UNTIL_STDIN_CLOSES}
    """
    receiver.mood = "failing"
    with programs.start(*OTELHOOKS, "run", programs.write(source), env=receiver.env) as process:
        assert process.stdout.readline() == "False\n"
        receiver.mood = "well"
        assert process.communicate() == ("", "")
    assert len(receiver.events()) == 1


def test_the_applications_force_flush_reaches_the_recording_and_ours_reaches_its_queue(programs):
    source = """
        import glob, otelhooks
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        provider, memory = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(export.BatchSpanProcessor(memory))
        trace.set_tracer_provider(provider)
        otelhooks.fire_hook("a.b")
        print(provider.force_flush(), "emit a.b" in open(*glob.glob("out/*")).read())
        otelhooks.fire_hook("a.b")
        print(otelhooks.flush(), len(memory.get_finished_spans()))
    """
    done = programs.run(source, "--out", "out", env={"OTEL_BSP_SCHEDULE_DELAY": "600000"})
    assert done.stdout == "True True\nTrue 2\n"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_process_has_its_own_instance_id_though_the_user_set_one(programs, receiver, method):
    source = f"""
        import multiprocessing, otelhooks
        if __name__ == "__main__":
            otelhooks.fire_hook("a.top")
            for _ in range(2):
                context = multiprocessing.get_context({method!r})
                context.Process(target=otelhooks.fire_hook, args=["a.child"]).start()
    """
    env = {**receiver.env, "OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=pod"}
    programs.run(source, "--events", "span", env=env)
    top, *children = (span.resource["service.instance.id"] for span in receiver.spans())
    assert top == "pod"
    assert len(set(children)) == 2
    assert receiver.count("otelhooks.events") == 3
    assert all(child.startswith("pod-") for child in children)
