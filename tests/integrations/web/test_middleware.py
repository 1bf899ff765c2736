"""Django's and Starlette's middleware is judged by its own time, and by its own errors."""

import re
from pathlib import Path

import pytest

from tests.support.programs import packages

DJANGO = Path(__file__).parent / "programs/django_middleware.py"
STARLETTE = DJANGO.with_name("starlette_middleware.py")
each_server = pytest.mark.parametrize("server", ["wsgi", "asgi"])


@pytest.fixture
def run(programs, receiver):
    """Run a program under otelhooks. It must print what it prints without."""
    programs.use("web")

    def run(program, *arguments):
        plain = programs.command(programs.interpreter, program, *arguments)
        ours = programs.otelhooks("run", program, *arguments, env=receiver.env)
        assert sorted(ours.stdout.splitlines()) == sorted(plain.stdout.splitlines())
        assert b"private" not in receiver.raw()
        return ours.stdout

    return run


def slow_lines(receiver, program):
    """Each slow call's subscriber, and the comment on the line that it was blamed for."""
    lines = program.read_text().splitlines()
    return [
        (span.name.removeprefix("hook __main__."), lines[int(number) - 1].rpartition("# ")[2])
        for span in sorted(receiver.spans("hook "), key=lambda span: span.start)
        if span.attributes["otelhooks.slow"]
        for number in [span.attributes["otelhooks.slow_at"].split()[0].rpartition(":")[2]]
    ]


def objections(receiver):
    points = receiver.points("otelhooks.handler.duration")
    return {
        (point.labels["otelhooks.subscriber"], point.labels["otelhooks.outcome"]): point.count
        for point in points
        if point.labels["otelhooks.outcome"] != "allow"
    }


@each_server
def test_each_part_of_a_django_layer_is_named_with_its_line(run, receiver, server):
    expected = [
        ("function.<locals>.layer", "function"),
        ("Async", "async"),
        ("Async.process_view", "async_view"),
        ("Mixin", "request"),
        ("Mixin.process_view", "before_view"),
        ("Mixin.process_exception", "exception"),
        ("Mixin.process_template_response", "template"),
        ("Mixin", "response"),
    ]
    run(DJANGO, server, *(path for _, path in expected))
    assert slow_lines(receiver, DJANGO) == expected
    assert receiver.count("otelhooks.events", {"otelhooks.event": "django.middleware"}) == 8


@each_server
def test_no_django_layer_is_blamed_for_the_view_or_its_error_page(run, receiver, server):
    assert run(DJANGO, server, "view", "error_page") == "view 200\nerror_page 500\n"
    assert receiver.spans() == []
    assert objections(receiver) == {}


@each_server
def test_only_a_django_layers_own_errors_and_refusals_count(run, receiver, server):
    output = run(DJANGO, server, "moved", "missing", "forbidden", "broken")
    assert output == "moved 302\nmissing 404\nforbidden 403\nbroken 500\n"
    assert objections(receiver) == {("__main__.Mixin", "deny"): 1, ("__main__.Mixin", "error"): 1}


def test_requests_in_one_layer_on_two_threads_are_each_named_with_their_line(run, receiver):
    run(DJANGO, "together", "request", "other_line")
    assert sorted(slow_lines(receiver, DJANGO)) == [("Mixin", "other_line"), ("Mixin", "request")]


def test_a_django_stack_that_was_built_earlier_is_timed_and_then_left_as_it_was(programs, receiver):
    programs.use("web")
    steps = "frames", "configure", "frames", "request", "before_view", "view", "shutdown", "frames"
    done = programs.command(programs.interpreter, DJANGO, "wsgi", *steps, env=receiver.env)
    assert re.findall("wrapped: (.*)", done.stdout) == ["False", "True", "False"]
    expected = [("Mixin", "request"), ("Mixin.process_view", "before_view")]
    assert slow_lines(receiver, DJANGO) == expected


def test_a_django_layer_that_hides_what_it_calls_is_named_and_not_blamed(programs, receiver):
    programs.use("web")
    paths = "secretive", "view", "function"
    done = programs.otelhooks("run", DJANGO, "wsgi", *paths, env=receiver.env)
    assert "can't see where Secretive keeps get_response" in done.stderr
    assert slow_lines(receiver, DJANGO) == [("function.<locals>.layer", "function")]


@pytest.mark.parametrize("release", ["newest", "oldest"])
def test_each_part_of_an_asgi_layer_is_named_with_its_line(run, programs, receiver, release):
    if release == "oldest":
        programs.env["PYTHONPATH"] = packages("events-old")
    expected = [
        ("Pure", "blocking_send"),
        ("Pure", "pure"),
        ("Pure", "send"),
        ("Pure", "receive"),
        ("dispatch", "dispatch"),
        ("dispatch", "beside_a_stream"),
        ("function.<locals>.layer", "function"),
    ]
    run(STARLETTE, "in_turn", *(path for _, path in expected))
    assert slow_lines(receiver, STARLETTE) == expected
    assert receiver.count("otelhooks.events", {"otelhooks.event": "starlette.middleware"}) == 7


NOBODYS_FAULT = ("view", "stream", "read_stream", "background", "slow_upload", "slow_client")
NOBODYS_FAULT += ("read_before_background",)


def test_no_asgi_layer_is_blamed_for_the_view_or_the_client(run, receiver):
    run(STARLETTE, "in_turn", *NOBODYS_FAULT, "moved", "broken_view", "other_app")
    assert receiver.spans("hook ") == []
    assert objections(receiver) == {}


def test_requests_that_overlap_keep_their_own_times(run, receiver):
    run(STARLETTE, "together", *NOBODYS_FAULT, "pure")
    assert slow_lines(receiver, STARLETTE) == [("Pure", "pure")]


def test_a_dispatch_function_is_not_blamed_for_the_view_of_another_request(run, receiver):
    program = DJANGO.with_name("busy_loop.py")
    run(program)
    assert slow_lines(receiver, program) == [("translate", "translated")]


def test_a_layer_that_sentry_has_wrapped_keeps_its_own_place(programs, receiver):
    programs.use("web")
    program = DJANGO.with_name("beside_sentry.py")
    programs.otelhooks("run", "--handler-spans", "all", program, env=receiver.env)
    spans = receiver.spans("hook __main__.")
    assert [span.attributes["code.file.path"] for span in spans] == [str(program)] * 2
    lines = program.read_text().splitlines()
    for span in spans:
        name = span.name.rpartition(".")[2]
        assert lines[span.attributes["code.line.number"] - 1].endswith(f"# {name}")


def test_an_error_in_a_layers_send_is_that_layers_alone(run, receiver):
    run(STARLETTE, "in_turn", "broken_send")
    assert objections(receiver) == {("__main__.Pure", "error"): 1}


def test_a_stack_that_was_built_earlier_is_timed_and_then_left_as_it_was(programs, receiver):
    programs.use("web")
    done = programs.command(
        programs.interpreter, STARLETTE, "late", "view", "pure", "dispatch", env=receiver.env
    )
    assert slow_lines(receiver, STARLETTE) == [("Pure", "pure"), ("dispatch", "dispatch")]
    assert done.stdout.endswith("'BaseHTTPMiddleware']\nrestored: True\nits own function: True\n")
