import random
import sys

import pytest

from otelhooks import add_hook, decide, fire_hook, has_hook, remove_hook, tool
from otelhooks.testing import capture


def test_the_block_has_its_own_hooks_events_and_spans(telemetry):
    outer = add_hook("a.outer", id)
    with capture() as captured:
        assert not has_hook("a.outer")
        add_hook("before_tool", id, observe=True)
        tool(lambda city: "sunny", name="weather")("Oslo")
    with capture(keep_hooks=True):
        assert remove_hook(outer)
    assert has_hook("a.outer") is True
    assert has_hook("before_tool") is False
    assert telemetry.spans() == []
    assert [call.result for call in captured.named("on_tool_end")] == ["sunny"]
    assert [span.name for span in captured.spans] == ["hook builtins.id", "execute_tool weather"]
    fire_hook("a.outer")
    assert len(telemetry.events()) == 1


def test_subscribers_errors_are_raised_unless_expected():
    with pytest.raises(ZeroDivisionError), capture():
        add_hook("a.b", lambda _: 1 / 0)
        assert fire_hook("a.b") == []
    with capture() as captured:
        add_hook("a.b", lambda _: 1 / 0)
        assert decide("a.b").error is captured.errors.pop()


def test_the_plugin_acts_only_where_it_is_asked_for(programs):
    source = """
        import sys, otelhooks, pytest
        otelhooks.add_hook("a.b", lambda event: 1 / 0)

        def test_without():
            assert otelhooks.fire_hook("a.b") == []
            assert "opentelemetry.sdk.trace" not in sys.modules

        def test_isolated(otelhooks_capture):
            otelhooks.fire_hook("a.b", {"n": 1})
            assert otelhooks_capture.events[0].extra == {"n": 1}

        @pytest.mark.otelhooks(keep_hooks=True)
        def test_kept(otelhooks_capture):
            otelhooks.fire_hook("a.b")
    """
    test = programs.write(source, "test_app.py")
    output = programs.command(sys.executable, "-m", "pytest", "-q", test, status=1).stdout
    assert "test_kept - ZeroDivisionError" in output and "1 failed, 2 passed in" in output


def test_capturing_leaves_the_state_of_random_alone():
    with capture() as captured:
        add_hook("a.b", id)
        before = random.getstate()
        fire_hook("a.b")
    assert captured.spans and random.getstate() == before


def test_what_is_captured_stays_out_of_the_programs_summary(programs):
    source = """
        import otelhooks.testing
        with otelhooks.testing.capture():
            otelhooks.fire_hook("a.b")
    """
    assert programs.run(source).stderr == "otelhooks: 0 events, 0 subscriber calls\n"
