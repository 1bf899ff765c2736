"""An integration in a package of its own: the manual's example, and ones that are broken."""

import os
import re
import sys

import pytest

from otelhooks.loading import catalogue
from tests.support.programs import ROOT

PAGE = (ROOT / "docs/how-to/adding-an-integration.md").read_text()
FILES = dict(re.findall(r'^```\w+ title="(.*?)"\n(.*?)^```', PAGE, re.M | re.S))
COMMANDS = re.findall(r"^```console\n\$ (.*?)\n(.*?)^```", PAGE, re.M | re.S)
USERS_HOME = {"HOME": os.path.expanduser("~")}  # For their package index and cache.
# Or `doctor` would import each of their libraries.
BUILT_IN = {"OTELHOOKS_DISABLE": ",".join(entry.name for entry in catalogue.entries())}

INTEGRATION = FILES["otelhooks-tinyagent/otelhooks_tinyagent.py"]
DENIED = "The call of weather was denied: no such city"
BY_HAND = """
from otelhooks.kit import Integration, LibraryCall, Seam


class TinyTool(LibraryCall):
    kind = "tool"
    source = "tinyagent"

    def fields(self):
        return {"tool_name": self.arguments["name"], "tool_input": self.arguments["arguments"]}


seam = Seam("tinyagent:Agent", "call_tool", TinyTool.sync)
INTEGRATION = Integration("tinyagent", ["tinyagent"], [seam])
"""


@pytest.fixture
def site(programs):
    """The page's library and program. Returns a function that installs an integration by hand."""
    programs.write(FILES["tinyagent/tinyagent.py"], "site/tinyagent.py")
    programs.write("Name: tinyagent\nVersion: 1.4\n", "site/tinyagent-1.4.dist-info/METADATA")
    programs.write(FILES["app.py"])
    programs.env |= {**BUILT_IN, "PYTHONPATH": str(programs.folder / "site")}
    programs.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    def install(source, names=("tinyagent",)):
        entry = "[otelhooks.integrations]\n" + "".join(f"{n} = theirs:INTEGRATION\n" for n in names)
        programs.write(entry, "site/theirs-1.dist-info/entry_points.txt")
        programs.write("Name: theirs\nVersion: 1\n", "site/theirs-1.dist-info/METADATA")
        programs.write(source, "site/theirs.py")

    return install


def doctor_row(programs, name="tinyagent", **options):
    lines = programs.otelhooks("doctor", **options).stdout.splitlines()
    (row,) = (line.split(None, 2)[1:] for line in lines if line.startswith(f"  {name} "))
    return row


def test_the_manuals_example_installs_and_prints_what_the_page_shows(programs, site):
    for name, text in FILES.items():
        programs.write(text, name)
    install = ["pip", "install", "--python", sys.executable, "--target", "site"]
    programs.command(sys.executable, "-m", "uv", *install, "./otelhooks-tinyagent", env=USERS_HOME)
    assert len(COMMANDS) == 3
    for command, shown in COMMANDS:
        assert programs.command("sh", "-c", f"{{ {command}; }} 2>&1").stdout == shown


def test_its_guard_holds_without_telemetry_and_its_listener_has_a_span_with(
    programs, site, receiver
):
    site(INTEGRATION)
    assert DENIED in programs.command(sys.executable, "app.py").stdout
    programs.otelhooks("run", "app.py", env=receiver.env)
    audit = receiver.span("hook __main__.audit")
    assert receiver.parent(audit).name == "execute_tool weather"
    assert audit.attributes["otelhooks.event"] == "tinyagent.tool_done"
    assert {event.attributes["otelhooks.source"] for event in receiver.events()} == {"tinyagent"}


def test_it_is_not_imported_until_its_library_is(programs, site):
    site(INTEGRATION)
    source = """
        import sys
        print("theirs" in sys.modules)
        import tinyagent
        print("theirs" in sys.modules)
    """
    assert programs.run(source).stdout == "False\nTrue\n"


@pytest.mark.parametrize("word", ["tiny", "tinyagent"], ids=["its own name", "its entry point's"])
def test_it_is_disabled_at_the_start_or_later(programs, site, word):
    site(INTEGRATION.replace('Integration(\n    "tinyagent"', 'Integration(\n    "tiny"'))
    later = f"""
import otelhooks
otelhooks.instrument(disable=[{word!r}])
print(agent.call_tool("weather", dict(city="Atlantis")))"""
    lines = programs.python(FILES["app.py"] + later).stdout.splitlines()
    assert lines[2] == DENIED
    assert lines[-1] == "Sunny in Atlantis"
    assert DENIED not in programs.otelhooks("run", "--disable", word, "app.py").stdout
    env = {"OTELHOOKS_DISABLE": f"{BUILT_IN['OTELHOOKS_DISABLE']},{word}"}
    assert doctor_row(programs, word, env=env)[0] == "disabled"


@pytest.mark.parametrize(
    ("versions", "says"),
    [
        ('">=1.4"', "tinyagent 1.4"),
        ("None", "tinyagent 1.4"),
        ('{"tinyagent": "==1.3.*", "absent": "<2"}', "tinyagent 1.4 (untested: outside ==1.3.*)"),
        (
            '"1.4"',
            "tinyagent 1.4 (its tested versions should be a specifier such as '>=1.2,<2', "
            "not '1.4')",
        ),
    ],
)
def test_doctor_compares_the_installed_version_with_the_tested(programs, site, versions, says):
    site(INTEGRATION.replace('">=1.2,<1.4"', versions))
    assert doctor_row(programs) == ["applied", says]


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("import absent", "No module named 'absent'"),
        ("INTEGRATION = 1", "not an Integration"),
        (INTEGRATION.replace('packages=["tinyagent"]', 'packages=["tiny"]'), "not in its packages"),
        (INTEGRATION.replace("Agent.call_tool", "Agent.run_tool"), "it has no run_tool"),
        (INTEGRATION.replace("tinyagent:Agent.call", "tiny:Agent.call"), "no module tiny"),
        (INTEGRATION.replace("input=", "inputs="), "no option 'inputs'"),
        (BY_HAND.replace("TinyTool.sync", "None"), "a Seam with a wrapper"),
        (BY_HAND.replace("TinyTool.sync", "TinyTool"), "such as TinyTool.sync"),
        (BY_HAND.replace('kind = "tool"', 'kind = "function"'), "kind is one of agent, llm"),
        (BY_HAND.replace("source =", "origin ="), "needs a source"),
        (BY_HAND.replace("def fields", "def payload"), "a method named fields"),
    ],
    ids=lambda value: "source" if "INTEGRATION" in value else value,
)
def test_a_broken_one_gets_one_warning_and_the_program_runs(programs, site, source, says):
    site(source)
    done = programs.command(sys.executable, "app.py")
    (warning,) = done.stderr.splitlines()
    assert says in warning
    assert done.stdout.splitlines()[-1] == "Sunny in Atlantis"
    status, why = doctor_row(programs, status=1)
    assert status == "missing"
    assert says in why


def test_doctor_refuses_an_entry_point_that_is_named_after_a_distribution(programs, site):
    site(INTEGRATION, ["tiny-agent"])
    status, why = doctor_row(programs, "tiny-agent", status=1)
    assert status == "missing"
    assert "by which the library is imported" in why


def test_disabling_one_of_its_entry_points_disables_it_whole(programs, site):
    site(INTEGRATION.replace('["tinyagent"]', '["tinyagent", "other"]'), ["tinyagent", "other"])
    assert DENIED in programs.otelhooks("run", "app.py").stdout
    assert DENIED not in programs.otelhooks("run", "--disable", "other", "app.py").stdout
