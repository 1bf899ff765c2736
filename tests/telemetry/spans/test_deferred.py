"""A subscriber can't tell that the SDK's span is made late, and neither can the backend."""

from pathlib import Path

from tests.support.receiver import Receiver

PROGRAM = Path(__file__).parent / "programs" / "span_users.py"


def exported(programs, **env):
    """Each span with its ids replaced by the names that they lead to, and without its times."""
    with Receiver() as receiver:
        printed = programs.run(PROGRAM.read_text(), env={**receiver.env, **env}).stdout
    batches = (each for sent in receiver.requests("traces") for each in sent.resource_spans)
    spans = [(of.scope, span) for each in batches for of in each.scope_spans for span in of.spans]
    names = {span.span_id: span.name for _, span in spans}
    assert len({span.trace_id for _, span in spans}) == 1
    found = {}
    for scope, span in spans:
        assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
        attributes = {each.key: each.value for each in span.attributes}
        rest = ([event.name for event in span.events], span.status, span.kind, span.flags)
        found[span.name] = (names.get(span.parent_span_id), scope, attributes, *rest)
    return printed, len(spans), found


def test_the_spans_are_those_that_the_sdk_makes(programs):
    printed, count, spans = deferred = exported(programs)
    assert deferred == exported(programs, OTEL_TRACES_SAMPLER="parentbased_always_on")
    assert printed == "hook __main__.writer True True\nhook __main__.quiet False\n"
    assert count == 10
    assert spans["first child"][0] == "hook __main__.writer"


def test_the_users_limits_apply(programs):
    _, _, spans = exported(programs, OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="2")
    assert len(spans["hook __main__.quiet"][2]) == 2


def test_a_subscribers_span_is_deferred_by_default(programs, receiver):
    source = """
        import otelhooks
        from opentelemetry import trace
        otelhooks.add_hook("a.b", lambda _: print(type(trace.get_current_span()).__name__))
        otelhooks.fire_hook("a.b")
    """
    assert programs.run(source, env=receiver.env).stdout == "_DeferredSpan\n"
