"""What is changed in the libraries: by default, and with the emergency switch on."""

import json
from functools import cache
from pathlib import Path

import pytest

from otelhooks.loading import catalogue

LIST_FUNCTIONS = Path(__file__).with_name("programs") / "list_functions.py"
OFF = {"OTEL_SDK_DISABLED": "true"}
STANDARD = ["os", "signal", "sqlite3", "asyncio", "threading", "concurrent.futures.thread"]
BUSY = """
import otelhooks
otelhooks.configure()
otelhooks.patch_kanban(table="cards")
with otelhooks.operation("agent", agent_name="a"):
    otelhooks.fire_hook("deploy.finished")
"""
SHOP = """
    class Tasks:
        def get_task(self, task_id): ...
        def create_task(self, title): ...

    class Jobs:
        def submit(self, function): ...

    class Bus:
        def publish(self, event):
            for callback in self.callbacks:
                callback(event)
"""
RULES = ["--kanban", "shop:Tasks", "--jobs", "shop:Jobs", "--bus", "shop:Bus"]


@cache
def patched_modules():
    entries = (*catalogue.entries(), catalogue.HTTP)
    seams = (seam for entry in entries for seam in entry.load().seams)
    return sorted({seam.target.partition(":")[0] for seam in seams})


@pytest.fixture
def changed(programs):
    """The functions of `modules` that differ from a plain run's, with the switch on."""
    programs.write(SHOP, "shop.py")
    programs.env["PYTHONPATH"] = str(programs.folder)

    def run(modules, afterwards):
        modules = ["shop", *STANDARD, *modules]
        plain = programs.command(programs.interpreter, LIST_FUNCTIONS, "", "", *modules)
        ours = programs.otelhooks("run", *RULES, LIST_FUNCTIONS, "", afterwards, *modules, env=OFF)
        assert "otelhooks" not in ours.stderr
        before, after = (json.loads(each.stdout) for each in (plain, ours))
        assert after["compiled"] == []
        return {name for name, _ in before["functions"].items() ^ after["functions"].items()}

    return run


@pytest.mark.fault
@pytest.mark.parametrize("environment", ["agents", "events", "queues", "web"])
def test_with_the_switch_on_and_no_subscriber_nothing_is_patched(programs, changed, environment):
    programs.use(environment)
    assert changed(patched_modules(), BUSY) == set()


@pytest.mark.parametrize(
    "event, owners",
    [
        ("deploy.finished", set()),
        ("job_started", {"shop.Jobs", "apscheduler"}),
        ("kanban_task_*", {"shop.Tasks", "sqlite3"}),
        ("after_agent", {"threading", "concurrent"}),
    ],
)
def test_a_subscriber_switches_on_only_what_fires_its_event(programs, changed, event, owners):
    programs.use("events")
    modules = ["blinker.base", "apscheduler.executors.base"]
    found = changed(modules, f"{BUSY}\notelhooks.add_hook({event!r}, id, observe=True)")
    parts = (name.split(".") for name in found)
    assert {".".join(each[: 2 if each[0] == "shop" else 1]) for each in parts} == owners


@pytest.mark.fault
@pytest.mark.parametrize("environment", ["agents", "events", "queues", "web"])
def test_no_default_integration_recompiles_anything(programs, environment):
    programs.use(environment)
    start = "import otelhooks; otelhooks.configure(); otelhooks.add_hook('before_llm', id)"
    done = programs.command(programs.interpreter, LIST_FUNCTIONS, start, "", *patched_modules())
    found = json.loads(done.stdout)
    assert found["compiled"] == []
    assert any("otelhooks" in each or each == "_Function" for each in found["functions"].values())


def test_the_opt_in_logging_integration_does_recompile(programs):
    start = "import otelhooks; otelhooks.configure(enable='logging')"
    done = programs.command(programs.interpreter, LIST_FUNCTIONS, start, "", "logging")
    assert json.loads(done.stdout)["compiled"]


@pytest.mark.parametrize("is_late", [False, True])
def test_with_the_switch_on_guards_are_enforced(programs, model, is_late):
    policy = """
        from otelhooks import HookResult, add_hook

        add_hook("before_tool", lambda call: HookResult.deny("not there"))
        add_hook("after_llm", lambda answer: print("heard"), observe=True)
    """
    source = """
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        def weather(city: str):
            "The weather."
            print("ran")

        agent = create_agent(ChatOpenAI(model="scripted"), [weather])
        import policy
        print(agent.invoke({"messages": 'use weather {"city": "Oslo"}'})["messages"][-1].text)
    """
    programs.use("agents")
    programs.write(policy, "policy.py")
    done = programs.run(source, *(() if is_late else ("--hooks", "policy")), env=OFF)
    denial = "Result: The call of weather was denied: not there"
    assert done.stdout.splitlines() == ["heard", "heard", denial]
    assert done.stderr == ""


def test_a_rule_waits_for_a_subscriber_in_any_registry(programs):
    source = """
        import sqlite3
        from otelhooks import HookRegistry, add_hook, patch_kanban

        patch = patch_kanban(table="cards", registry=(own := HookRegistry()))
        undone = patch_kanban(table="notes")
        undone.undo()
        print(patch.status, patch.reason)
        add_hook("kanban_task_created", lambda event: print(event.task_id), registry=own)
        print(patch.status, undone.status)
        with sqlite3.connect(":memory:") as db:
            db.execute("CREATE TABLE cards (id TEXT PRIMARY KEY, status TEXT)")
        with db:
            db.execute("INSERT INTO cards VALUES ('c1', 'todo')")
    """
    assert programs.python(source, env=OFF).stdout.splitlines() == [
        "pending OTEL_SDK_DISABLED is true, and no subscriber needs it",
        "applied undone",
        "c1",
    ]


def test_a_capture_ignores_the_switch(programs):
    source = """
        from otelhooks import patch_kanban, testing

        patch = patch_kanban(table="cards")
        with testing.capture():
            print(patch.status)
    """
    assert programs.python(source, env=OFF).stdout == "applied\n"


def test_doctor_says_when_the_switch_is_on(programs):
    on, off = (programs.otelhooks("doctor", "--no-import", env=env).stdout for env in ({}, OFF))
    assert off.startswith("Emergency switch\n  OTEL_SDK_DISABLED  true")
    assert "Emergency" not in on
