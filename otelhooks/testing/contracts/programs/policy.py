"""One policy, for every agent framework."""

import sys

from otelhooks import (
    AfterToolInput,
    BeforeAgentInput,
    BeforeLLMInput,
    BeforeToolInput,
    HookResult,
    add_hook,
)


@add_hook("before_tool")
def guard(call: BeforeToolInput) -> HookResult | None:
    if call.tool_name == "final_answer":  # It only repeats the other tools' results.
        return None
    sys.stderr.write(f"ASKED {call.tool_name} {call.tool_input.get('city')}\n")
    if "Mordor" in str(call.tool_input):
        return HookResult.deny("one does not go there")
    for name, value in call.tool_input.items():
        if isinstance(value, str) and "Lutetia" in value:
            call.tool_input[name] = value.replace("Lutetia", "Paris")
    return None


@add_hook("after_tool")
def censor(call: AfterToolInput) -> HookResult | None:
    if call.tool_name == "final_answer":
        return None
    if "Area51" in str(call.tool_output):
        return HookResult.deny("that is classified")
    if "Gotham" in str(call.tool_output):
        call.tool_output = "fog"
    return None


@add_hook("before_agent")
def doorman(run: BeforeAgentInput) -> HookResult | None:
    if "Byzantium" in run.prompt:
        run.prompt = run.prompt.replace("Byzantium", "Istanbul")
    return HookResult.deny("no such run") if "forbidden" in run.prompt else None


@add_hook("before_llm")
def editor(request: BeforeLLMInput) -> HookResult | None:
    return HookResult.deny("no such request") if "unspeakable" in request.prompt else None
