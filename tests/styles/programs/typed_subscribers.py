from typing import Any, assert_type

import otelhooks as oh


@oh.add_hook("before_tool")
def guard(call: oh.BeforeToolInput) -> oh.HookResult | None:
    assert_type(call.arguments, dict[str, Any])
    call.arguments = {}
    print(call.tool_nmae)  # type: ignore[attr-defined]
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
print(oh.add_hok)  # type: ignore[attr-defined]
