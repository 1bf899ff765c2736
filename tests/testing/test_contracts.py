"""The contract suites, as the author of a separate package runs them, on the manual's examples."""

import os
import re
import sys
from pathlib import Path

import pytest

from otelhooks.testing import EventSystemContract
from tests.support.programs import ROOT

PAGE = (ROOT / "docs/how-to/testing-an-integration.md").read_text()
FILES = dict(re.findall(r'^```python title="(.*?)"\n(.*?)^```', PAGE, re.M | re.S))
SUMMARIES = dict(re.findall(r"^\$ pytest -q (\S+)\n(.*)", PAGE, re.M))
PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture
def suite(programs):
    """Run a test file of the page, with an integration installed and a line added to its class."""
    for name, source in FILES.items():
        programs.write(source, name)
    programs.env["PYTHONPATH"] = os.pathsep.join([str(PROGRAMS), str(programs.folder / "site")])

    def run(library, *flags, integration=None, more="", status=1):
        if integration:
            entry = f"[otelhooks.integrations]\n{library} = {library}_integrations:{integration}"
            programs.write(entry, "site/theirs-1.dist-info/entry_points.txt")
            programs.write("Name: theirs\nVersion: 1", "site/theirs-1.dist-info/METADATA")
        file = f"test_{library}.py"
        programs.write(f"{FILES[file]}    {more}", file)
        command = [sys.executable, "-m", "pytest", "-q", "-rfEs", "--tb=short", *flags, file]
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return programs.command(*command, env=env, status=status).stdout

    return run


def failed(output):
    return set(re.findall(r"^FAILED \S+::test_(\w+)", output, re.M))


def test_the_event_system_passes_as_the_page_shows_and_each_skip_has_a_reason(suite):
    output = suite("blinker", status=0)
    assert SUMMARIES["test_blinker.py"] in output
    assert set(re.findall(r"^SKIPPED .*: (.*)", output, re.M)) == {
        "the library lacks async",
        "the library lacks order",
    }


def test_an_event_system_with_no_integration_fails_on_what_is_exported(suite):
    output = suite("blinker", more="flags = ('--disable', 'blinker')")
    assert failed(output) == {
        *(f"a_slow_call_names_its_{what}" for what in ("line", "cause", "event")),
        "a_slow_call_is_a_child_of_the_senders_span",
        "a_failed_call_is_exported_with_its_errors_type",
        "only_slow_and_failed_calls_have_spans",
        "every_call_is_counted",
        "every_event_is_counted",
    }
    assert "Expected one span named 'hook scenario.slow', but the spans are ['request']" in output
    assert "assert 0 == 4" in output  # pytest has rewritten the suite's assertions.


def test_an_integration_that_the_program_can_notice_fails(suite):
    assert failed(suite("blinker", integration="INTRUSIVE")) >= {
        "the_sender_gets_the_same_results_and_errors",
        "the_library_holds_the_subscribers_themselves",
        "a_subscribers_object_lives_as_long",
    }


def test_the_agent_framework_passes_as_the_page_shows(suite):
    assert SUMMARIES["test_miniagent.py"] in suite("miniagent", integration="SOUND", status=0)


def test_an_agent_framework_with_no_integration_fails(suite):
    assert failed(suite("miniagent", more="lacks = ('async', 'streaming')")) >= {
        "each_tool_call_is_announced_once",
        "each_run_has_one_span",
        "a_slow_hook_has_its_stack",
        "tools_run_only_as_the_guard_allowed_them",
        "a_denied_run_sends_nothing",
    }


def test_an_integration_that_runs_a_denied_tool_fails_on_just_that(suite):
    output = suite("miniagent", "-k", "guard or model_is_told", integration="RUNS_DENIED_TOOLS")
    assert failed(output) == {"tools_run_only_as_the_guard_allowed_them"}


def test_a_driver_that_crashes_has_its_traceback_shown(suite, programs):
    programs.write("raise LookupError('no such signal')", "drive_blinker.py")
    assert "LookupError: no such signal" in suite("blinker", "-x")


def test_a_driver_is_kept_to_loopback_and_the_plain_run_has_no_otelhooks(suite, programs):
    programs.env |= {"SOME_API_KEY": "secret", "OTEL_EXPORTER_OTLP_HEADERS": "key=secret"}
    checks = (PROGRAMS / "loopback_checks.py").read_text()
    programs.write(f"{checks}\n{FILES['drive_blinker.py']}", "drive_blinker.py")
    assert "2 passed" in suite("blinker", "-k", "the_driver", status=0)


@pytest.mark.parametrize("lacks", [["streams"], "async"])
def test_an_unknown_feature_is_refused(lacks):
    with pytest.raises(ValueError, match=r"Typo\.lacks must be a list of some of"):
        type("Typo", (EventSystemContract,), {"lacks": lacks})


def test_the_package_needs_no_pytest_and_the_plugin_loads_no_suite(programs):
    source = """
        import sys
        import otelhooks.testing
        print("pytest" in sys.modules)
        import otelhooks.testing.plugin
        print([name for name in sys.modules if ".contracts" in name or ".harness" in name])
    """
    assert programs.python(source).stdout == "False\n[]\n"
