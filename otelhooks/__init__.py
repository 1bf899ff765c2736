"""One hook registry, in which every event and every subscriber becomes OpenTelemetry.

The names here are the public interface. Each is imported when it is first used, so that the
`otelhooks` command starts quickly. None of them loads the SDK or an exporter before it is needed.

PYTEST_DONT_REWRITE: pytest would otherwise warn that `otelhooks run` has imported this before it.
"""

import sys as _sys
from importlib import import_module as _import_module

from otelhooks.core.version import __version__

# Without importing `typing`. The annotation keeps Jedi from taking the imports below for dead code.
TYPE_CHECKING: bool = False

_LAZY = {
    "core.agent_payloads": (
        "AfterAgentInput AfterLLMInput AfterToolInput AgentRunState BaseEvent "
        "BeforeAgentInput BeforeLLMInput BeforeToolInput CompletionEvent ConstructableEvent "
        "OnErrorInput PreCompletionEvent RunInput StepIntroEvent StepIterationEvent "
        "StepLeaveEvent StepToolCallEvent StepToolReturnEvent"
    ),
    "core.decisions": "adecide decide set_approver",
    "core.events": "HookEvent declare_event resolve_hook_event",
    "core.firing": "drain fire_hook",
    "core.payloads": "HookInput JobCompletedInput JobInput KanbanHookInput",
    "core.registry": "HookRegistry get_default_registry",
    "core.results": "Decision HookDenied HookResult StepAbortError",
    "core.teardown": "HookLoadError",
    "operations.operation": "Operation operation",
    "operations.tool": "tool",
    "buses.patch": "patch_bus",
    "patching.engine": "Patch",
    "jobs.patch": "patch_jobs",
    "boards.patch": "patch_kanban",
    "styles.callbacks": "register_display_callback",
    "styles.classes": "BaseEventHook EventType aload_hook aunload_hook load_hook unload_hook",
    "styles.functions": "add_hook has_hook remove_hook",
    "styles.matchers": "Matcher MatcherFactory on_completion on_event on_precompletion",
    "styles.observer_methods": "AgentObserver AsyncAgentObserver",
    "styles.observers": "add_observer remove_observer",
    "styles.terminal_approver": "ask_at_terminal",
    "wiring": "configure flush instrument shutdown uninstrument",
}

if TYPE_CHECKING:
    from otelhooks.boards.patch import patch_kanban
    from otelhooks.buses.patch import patch_bus
    from otelhooks.core.agent_payloads import (
        AfterAgentInput,
        AfterLLMInput,
        AfterToolInput,
        AgentRunState,
        BaseEvent,
        BeforeAgentInput,
        BeforeLLMInput,
        BeforeToolInput,
        CompletionEvent,
        ConstructableEvent,
        OnErrorInput,
        PreCompletionEvent,
        RunInput,
        StepIntroEvent,
        StepIterationEvent,
        StepLeaveEvent,
        StepToolCallEvent,
        StepToolReturnEvent,
    )
    from otelhooks.core.decisions import adecide, decide, set_approver
    from otelhooks.core.events import HookEvent, declare_event, resolve_hook_event
    from otelhooks.core.firing import drain, fire_hook
    from otelhooks.core.payloads import HookInput, JobCompletedInput, JobInput, KanbanHookInput
    from otelhooks.core.registry import HookRegistry, get_default_registry
    from otelhooks.core.results import Decision, HookDenied, HookResult, StepAbortError
    from otelhooks.core.teardown import HookLoadError
    from otelhooks.jobs.patch import patch_jobs
    from otelhooks.operations.operation import Operation, operation
    from otelhooks.operations.tool import tool
    from otelhooks.patching.engine import Patch
    from otelhooks.styles.callbacks import register_display_callback
    from otelhooks.styles.classes import (
        BaseEventHook,
        EventType,
        aload_hook,
        aunload_hook,
        load_hook,
        unload_hook,
    )
    from otelhooks.styles.functions import add_hook, has_hook, remove_hook
    from otelhooks.styles.matchers import (
        Matcher,
        MatcherFactory,
        on_completion,
        on_event,
        on_precompletion,
    )
    from otelhooks.styles.observer_methods import AgentObserver, AsyncAgentObserver
    from otelhooks.styles.observers import add_observer, remove_observer
    from otelhooks.styles.terminal_approver import ask_at_terminal
    from otelhooks.wiring import configure, flush, instrument, shutdown, uninstrument
else:

    def __getattr__(name: str) -> object:
        _import_module("otelhooks.runtime.process.unfinished_imports")  # Before what we load late.
        for module, names in _LAZY.items():
            if name in names.split():
                if _hook:  # Another thread may be half-way through starting us.
                    _hook.start()
                on_first_use = _import_module("otelhooks.loading.on_first_use")
                found = globals()[name] = getattr(_import_module(f"otelhooks.{module}"), name)
                on_first_use.expect_mix_up(name)
                return found
        raise AttributeError(f"module 'otelhooks' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AfterAgentInput",
    "AfterLLMInput",
    "AfterToolInput",
    "AgentObserver",
    "AgentRunState",
    "AsyncAgentObserver",
    "BaseEvent",
    "BaseEventHook",
    "BeforeAgentInput",
    "BeforeLLMInput",
    "BeforeToolInput",
    "CompletionEvent",
    "ConstructableEvent",
    "Decision",
    "EventType",
    "HookDenied",
    "HookEvent",
    "HookInput",
    "HookLoadError",
    "HookRegistry",
    "HookResult",
    "JobCompletedInput",
    "JobInput",
    "KanbanHookInput",
    "Matcher",
    "MatcherFactory",
    "OnErrorInput",
    "Operation",
    "Patch",
    "PreCompletionEvent",
    "RunInput",
    "StepAbortError",
    "StepIntroEvent",
    "StepIterationEvent",
    "StepLeaveEvent",
    "StepToolCallEvent",
    "StepToolReturnEvent",
    "__version__",
    "add_hook",
    "add_observer",
    "adecide",
    "aload_hook",
    "ask_at_terminal",
    "aunload_hook",
    "configure",
    "decide",
    "declare_event",
    "drain",
    "fire_hook",
    "flush",
    "get_default_registry",
    "has_hook",
    "instrument",
    "load_hook",
    "on_completion",
    "on_event",
    "on_precompletion",
    "operation",
    "patch_bus",
    "patch_jobs",
    "patch_kanban",
    "register_display_callback",
    "remove_hook",
    "remove_observer",
    "resolve_hook_event",
    "set_approver",
    "shutdown",
    "tool",
    "uninstrument",
    "unload_hook",
]

# Under `otelhooks run`. Its import hook can miss us, since pytest puts its own in front.
if _hook := _sys.modules.get("otelhooks_start"):
    _hook.start(wait=False)
