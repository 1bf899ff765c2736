import sys

import pytest

from tests.support.programs import ROOT

SUBSCRIBERS = """
    from typing import Any, assert_type

    import otelhooks as oh


    @oh.add_hook("before_tool")
    def guard(call: oh.BeforeToolInput) -> oh.HookResult | None:
        assert_type(call.arguments, dict[str, Any])
        call.arguments = {}
        call.tool_nmae  # type: ignore[attr-defined]
        call.arguments = "{}"  # type: ignore[assignment]
        return oh.HookResult.deny(call.tool_name)


    @oh.on_precompletion
    async def rewrite(event: oh.PreCompletionEvent) -> None:
        event.prompt += "!"


    @oh.on_completion(priority=5).handle()
    def shorten(event: oh.CompletionEvent) -> None:
        event.model_response = "short"


    class Log(oh.AsyncAgentObserver):
        def on_usage(self, run_id: str, usage: Any) -> None: ...
        async def a_on_memory_summarize(self, run_id: str, summary: str) -> None: ...


    class Plugin(oh.BaseEventHook):
        authors = ("someone",)
        event_types = (oh.EventType.KANBAN_TASK_MOVED,)

        async def on_setup(self) -> None: ...
        def on_triggered(self, event: oh.KanbanHookInput) -> None:
            assert_type(event.to_status, str | None)


    @oh.tool(name="add")
    def add(a: int) -> int:
        return a


    async def approve(ask: oh.Decision) -> bool:
        return True


    assert_type(add(1), int)
    assert_type(oh.load_hook(Plugin), Plugin)
    oh.StepToolCallEvent(tool_name="x", arguments={"a": 1})
    oh.set_approver(approve)
    oh.set_approver(oh.ask_at_terminal)
    oh.add_observer(Log())
    assert_type(oh.add_hook("a.b", print, 5, observe=True, name="log"), str)
    oh.add_hook("a.b", print, fail_opne=True)  # type: ignore[call-overload]
    oh.HookRegistry().on("a.b", timeout="1")  # type: ignore[arg-type]
    oh.add_hok  # type: ignore[attr-defined]
"""

SETTINGS_AND_RULES = """
    import json
    from pathlib import Path
    from typing import Any

    import otelhooks as oh


    class Store: ...


    names: list[str] = ["title"]
    from_a_file: dict[str, Any] = json.loads("{}")

    oh.configure(**from_a_file)
    oh.configure(capture="content", slow_ms=20, capture_fields=names, disable={"celery"})
    oh.configure(out=Path("out"), out_max="500MB", hooks=[Path("a.py"), "b"], enable="logging")
    oh.configure(redact=lambda field, value: value, plugins={"a:B": {"url": 1}}, out=None)
    oh.configure(kanban=[Store, "a:B", {"table": "tasks", "done": ["shipped"]}], jobs=names)
    oh.instrument(None, handler_spans="slow", bus={"target": Store, "call": "gossip"})
    oh.patch_kanban(Store, move=("a", "b"), list="tasks", exclusive=True, registry=None)
    oh.patch_jobs("a:B", submit="add", error_field="why")
    oh.patch_bus(Store(), publish=names)

    oh.configure(slow_sm=20)  # type: ignore[call-arg]
    oh.configure(capture="everything")  # type: ignore[arg-type]
    oh.configure(enable="loging")  # type: ignore[arg-type]
    oh.instrument(handler_span="slow")  # type: ignore[call-arg]
    oh.instrument(slow_ms=[20])  # type: ignore[arg-type]
    oh.configure(kanban=[{"target": Store, "status_feild": "state"}])  # type: ignore[list-item]
    oh.configure(kanban={"tabel": "tasks"})  # type: ignore[arg-type]
    oh.configure(jobs=[{"submit": "add"}])  # type: ignore[list-item]
    oh.patch_kanban(Store, exclusive="yes")  # type: ignore[arg-type]
    oh.patch_kanban(Store, submit="add")  # type: ignore[call-arg]
    oh.patch_jobs(Store, sumbit="add")  # type: ignore[call-arg]
    oh.patch_bus(Store, calls="gossip")  # type: ignore[call-arg]
"""


@pytest.mark.parametrize("source", [SUBSCRIBERS, SETTINGS_AND_RULES], ids=["hooks", "settings"])
def test_a_users_program_passes_strict_mypy(programs, source):
    """Strict mode also fails on an `ignore` that is not needed, so those lines must be errors."""
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={ROOT}/.mypy_cache"]
    result = programs.command(*command, programs.write(source), env={"MYPYPATH": str(ROOT)})
    assert "Success" in result.stdout
