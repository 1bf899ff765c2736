"""FastAPI's, Flask's and aiohttp's hooks are each judged by their own time and their own errors."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(autouse=True)
def in_the_web_environment(programs):
    programs.use("web")


def calls(receiver, library):
    """How often each subscriber was called, by event and outcome."""
    found = {}
    for point in receiver.points("otelhooks.handler.duration"):
        source, _, event = point.labels["otelhooks.event"].partition(".")
        name = point.labels["otelhooks.subscriber"].rpartition(".")[2]
        if source == library:
            found[name, event, point.labels["otelhooks.outcome"]] = point.count
    return found


def slow_lines(receiver, source):
    """For each slow call, its event and the comment on the line at which it was seen."""
    found = set()
    for span in receiver.spans("hook "):
        if span.attributes["otelhooks.slow"]:
            number = int(span.attributes["otelhooks.slow_at"].split()[0].rpartition(":")[2])
            line = source.splitlines()[number - 1]
            found.add((span.attributes["otelhooks.event"], line.rpartition("# ")[2]))
    return found


def test_fastapis_dependencies_answer_only_for_themselves(compare, receiver):
    source = (PROGRAMS / "fastapi_dependencies.py").read_text()
    assert "rolled back" in compare(source)
    assert slow_lines(receiver, source) == {
        ("fastapi.dependency", "slow_child"),
        ("fastapi.dependency", "slow_to_open"),
        ("fastapi.dependency_teardown", "slow_to_close"),
    }
    once = ("slow_child", "parent", "Page", "not_found", "real", "fake")
    yielding = {"session": 2, "connection": 2, "locked": 2, "slow_to_open": 1, "slow_to_close": 1}
    assert calls(receiver, "fastapi") == {
        **{(name, "dependency", "allow"): 1 for name in once},
        **{(name, "dependency", "allow"): count for name, count in yielding.items()},
        **{(name, "dependency_teardown", "allow"): count for name, count in yielding.items()},
        ("upstream", "dependency", "error"): 1,
    }


def test_flasks_hooks_answer_only_for_themselves(compare, receiver):
    source = (PROGRAMS / "flask_hooks.py").read_text()
    assert "True 500" in compare(source)
    assert slow_lines(receiver, source) == {
        ("flask.before_request", "slow_login"),
        ("flask.context_processor", "slow_menu"),
    }
    assert calls(receiver, "flask") == {
        ("pull_language", "url_value_preprocessor", "allow"): 4,
        ("gate", "before_request", "allow"): 4,
        ("slow_login", "before_request", "allow"): 1,
        ("slow_menu", "context_processor", "allow"): 1,
        ("stamp", "after_request", "allow"): 4,
        ("roll_back", "teardown_request", "allow"): 4,
        ("close", "teardown_appcontext", "allow"): 4,
        ("forbidden", "errorhandler", "allow"): 1,
        ("passes_it_on", "errorhandler", "allow"): 1,
    }


def test_aiohttps_middleware_and_signals_answer_only_for_themselves(compare, receiver):
    source = (PROGRAMS / "aiohttp_hooks.py").read_text()
    assert "True True SlowView" in compare(source)
    assert slow_lines(receiver, source) == {
        ("aiohttp.middleware", "slow_afterwards"),
        ("aiohttp.cleanup_ctx", "slow_to_open"),
        ("aiohttp.cleanup_ctx_teardown", "slow_to_close"),
    }
    assert calls(receiver, "aiohttp") == {
        ("hear", "on_request_start", "allow"): 6,
        ("impl", "middleware", "allow"): 6,  # That of normalize_path_middleware.
        ("gate", "middleware", "allow"): 6,
        ("factory", "middleware_factory", "allow"): 6,
        ("old_style", "middleware", "allow"): 4,
        ("innermost", "middleware", "allow"): 4,
        ("slow_afterwards", "middleware", "allow"): 1,
        ("slow_to_open", "cleanup_ctx", "allow"): 1,
        ("slow_to_open", "cleanup_ctx_teardown", "allow"): 1,
        ("slow_to_close", "cleanup_ctx", "allow"): 1,
        ("slow_to_close", "cleanup_ctx_teardown", "allow"): 1,
        ("hear", "on_startup", "allow"): 1,
        ("hear", "on_response_prepare", "allow"): 6,
        ("hear", "on_shutdown", "allow"): 1,
        ("hear", "on_cleanup", "allow"): 1,
    }
    assert receiver.count("otelhooks.events", {"otelhooks.event": "aiohttp.middleware"}) == 6


def test_a_hook_that_was_slow_goes_on_annotating_the_requests_span(compare):
    source = (PROGRAMS / "annotating.py").read_text()
    assert compare(source) == "layer dependency view before_request\n" * 2


def test_aiohttp_middleware_that_knows_a_view_by_its_identity_still_does(compare):
    source = (PROGRAMS / "aiohttp_identity.py").read_text()
    assert compare(source) == "200\n200\n"


def test_a_running_aiohttp_server_is_timed_only_while_telemetry_is_on(programs, receiver):
    source = (PROGRAMS / "aiohttp_already_serving.py").read_text()
    said = programs.python(source, env=receiver.env).stdout.splitlines()
    assert [said[0], *said[2:]] == ["the view itself: True"] * 2 + ["restored: True"]
    assert calls(receiver, "aiohttp") == {("layer", "middleware", "allow"): 1}


def test_apps_that_were_built_earlier_are_timed_only_while_telemetry_is_on(programs, receiver):
    source = (PROGRAMS / "built_earlier.py").read_text()
    assert programs.python(source, env=receiver.env).stdout == "restored: True\n"
    assert calls(receiver, "flask") == {("gate", "before_request", "allow"): 1}
    assert calls(receiver, "fastapi") == {
        ("session", "dependency", "allow"): 1,
        ("session", "dependency_teardown", "allow"): 1,  # The cancellation only passed through.
    }


def test_the_tracing_signals_of_aiohttps_client_are_timed_without_its_server(programs, receiver):
    source = """
        import asyncio, os, sys, aiohttp

        async def traces(session, context, params):
            await asyncio.sleep(0.25)

        async def main():
            tracing = aiohttp.TraceConfig()
            tracing.on_request_start.append(traces)
            async with aiohttp.ClientSession(trace_configs=[tracing]) as client:
                await client.get(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"])
            print(tracing.on_request_start[0] is traces, "aiohttp.web_app" in sys.modules)

        asyncio.run(main())
    """
    assert programs.run(source, env=receiver.env).stdout == "True False\n"
    attributes = receiver.span("hook __main__.traces").attributes
    assert attributes["otelhooks.event"] == "aiohttp.on_request_start"
    assert attributes["otelhooks.slow_at"].endswith("app.py:5 in traces")
