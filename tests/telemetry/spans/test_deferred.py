"""A subscriber can't tell that the SDK's span is made late, and neither can the backend."""

from tests.support.receiver import Receiver

PROGRAM = """
    import contextlib, contextvars, otelhooks
    from opentelemetry import trace
    from opentelemetry.sdk.trace import ReadableSpan

    later = []

    def quiet(event):
        later.append(contextvars.copy_context())

    def parent(event):
        trace.get_tracer("app").start_span("child").end()

    def writer(event):
        trace.get_tracer("app").start_span("first child").end()
        span = trace.get_current_span()
        span.set_attribute("order", 7)
        span.add_event("checked")
        print(span.name, span.is_recording(), isinstance(span, ReadableSpan))

    def announcer(event):
        otelhooks.fire_hook("a.inner")

    def crasher(event):
        raise KeyError

    def closer(event):
        with contextlib.suppress(KeyError), trace.get_current_span():
            raise KeyError

    for each in (quiet, parent, writer, announcer, crasher, closer):
        otelhooks.add_hook("a.b", each)
    otelhooks.add_hook("a.b", lambda event: False)
    otelhooks.fire_hook("a.b")
    otelhooks.flush()
    ended = later[0].run(trace.get_current_span)
    ended.set_attribute("too", "late")
    print(ended.name, ended.is_recording())
"""


def exported(programs, **env):
    """Each span with its ids replaced by the names that they lead to, and without its times."""
    with Receiver() as receiver:
        printed = programs.run(PROGRAM, env={**receiver.env, **env}).stdout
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
    assert (count, spans["first child"][0]) == (10, "hook __main__.writer")


def test_the_users_limits_apply(programs):
    _, _, spans = exported(programs, OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="2")
    assert len(spans["hook __main__.quiet"][2]) == 2


def test_it_is_deferred_by_default(programs, receiver):
    source = """
        import otelhooks
        from opentelemetry import trace
        otelhooks.add_hook("a.b", lambda _: print(type(trace.get_current_span()).__name__))
        otelhooks.fire_hook("a.b")
    """
    assert programs.run(source, env=receiver.env).stdout == "_DeferredSpan\n"
