"""What the tests of every job queue ask of the exported events."""


def endings(receiver):
    done = receiver.events("job_completed")
    return sorted((e.data["job_name"].rpartition(".")[2], e.data["status"]) for e in done)


def assert_in_the_submitters_trace(receiver):
    trace_id = receiver.span("request").trace_id
    assert {event.trace_id for event in receiver.events("job_")} == {trace_id}
    assert {span.trace_id for span in receiver.spans("job ")} == {trace_id}
    assert all(event.data["wait_ms"] >= 0 for event in receiver.events("job_started"))
