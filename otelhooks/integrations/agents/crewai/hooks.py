"""CrewAI's hooks, event listeners, guardrails and callbacks."""

from collections.abc import Iterator
from typing import Any

from otelhooks.kit import (
    LibraryHooks,
    Seam,
    Verdict,
    arguments_of,
    contextmanager,
    field,
    rebound,
    replace_argument,
    seams,
)

_hooks = LibraryHooks("crewai", built_in=["crewai", "crewai_core"])


def _invoke_hook(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    point, hook, *rest = args
    is_guard = point.value in ("pre_tool_call", "pre_model_call")

    def judge(answer: Any, error: Any) -> Verdict | None:
        if any(cls.__name__ == "HookAborted" for cls in type(error).__mro__):
            # Blame the hook, not our stand-in.
            error.source = hook if error.source is None else error.source
            return Verdict("deny", error.reason)
        return Verdict("deny") if is_guard and answer is False else None

    fails_open = is_guard or point.value.startswith("pre_")
    timed = _hooks.timed(point.value, hook, judge, fails_open=fails_open)
    return wrapped(point, timed, *rest, **kwargs)


def _timed_listener(listener: Any, event: Any) -> Any:
    return _hooks.timed(event.type, listener, is_frequent=event.type.endswith("_chunk"))


def _call_listener(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    listener, source, event, *rest = args
    return wrapped(_timed_listener(listener, event), source, event, *rest, **kwargs)


def _await_listeners(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    source, event, listeners, *rest = args
    timed = [_timed_listener(listener, event) for listener in listeners]
    return wrapped(source, event, timed, *rest, **kwargs)


def _process_guardrail(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if guardrail := arguments_of(wrapped, args, kwargs).get("guardrail"):
        timed = _hooks.timed("guardrail", guardrail, _judge_guardrail)
        args, kwargs = replace_argument(args, kwargs, guardrail, timed)
    return wrapped(*args, **kwargs)


def _judge_guardrail(answer: Any, _: BaseException | None) -> Verdict | None:
    is_refused = isinstance(answer, tuple) and not answer[0]
    return Verdict("deny", str(answer[-1])) if is_refused else None


def _invoke_step_callback(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    timed = _hooks.overlay("step_callback", executor, "step_callback")
    return rebound(wrapped, timed)(*args, **kwargs)


@contextmanager
def _callbacks_timed(task_or_crew: Any) -> Iterator[None]:
    crew = field(task_or_crew, "agent.crew")
    with (
        _hooks.swapped(task_or_crew, "before_kickoff_callbacks"),
        _hooks.swapped(task_or_crew, "after_kickoff_callbacks"),
        _hooks.swapped(task_or_crew, "callback"),
        _hooks.swapped(crew, "task_callback"),
    ):
        yield


def _run_with_callbacks(wrapped: Any, task_or_crew: Any, args: Any, kwargs: Any) -> Any:
    with _callbacks_timed(task_or_crew):
        return wrapped(*args, **kwargs)


async def _arun_with_callbacks(wrapped: Any, task_or_crew: Any, args: Any, kwargs: Any) -> Any:
    with _callbacks_timed(task_or_crew):
        return await wrapped(*args, **kwargs)


_EXECUTOR = "crewai.agents.agent_executor:AgentExecutor"
SEAMS = [
    Seam("crewai.hooks.dispatch", "_invoke_hook", _invoke_hook),
    Seam("crewai.events.utils.handlers", "is_call_handler_safe", _call_listener, everywhere=True),
    Seam("crewai.events.event_bus:CrewAIEventsBus", "_acall_handlers", _await_listeners),
    Seam("crewai.utilities.guardrail", "process_guardrail", _process_guardrail, everywhere=True),
    Seam(_EXECUTOR, "_invoke_step_callback", _invoke_step_callback),
    *seams(
        "crewai.task:Task", _execute_core=_run_with_callbacks, _aexecute_core=_arun_with_callbacks
    ),
    *seams("crewai.crew:Crew", kickoff=_run_with_callbacks, akickoff=_arun_with_callbacks),
]
