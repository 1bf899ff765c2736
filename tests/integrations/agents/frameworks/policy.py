"""One policy, for every framework."""

import sys

from otelhooks import HookResult, add_hook


@add_hook("before_tool")
def guard(call):
    city = call.tool_input.get("city")
    sys.stderr.write(f"ASKED {call.tool_name} {city}\n")
    if "Mordor" in str(call.tool_input):
        return HookResult.deny("one does not go there")
    if city == "Lutetia":
        call.tool_input["city"] = "Paris"
    if "Lutetia" in call.tool_input.get("command", ""):
        call.tool_input["command"] = "echo Paris"
    return None


@add_hook("after_tool")
def censor(call):
    if "Area51" in str(call.tool_output):
        return HookResult.deny("that is classified")
    if "Gotham" in str(call.tool_output):
        call.tool_output = "fog"
    return None


@add_hook("before_agent")
def doorman(run):
    if "Byzantium" in run.prompt:
        run.prompt = run.prompt.replace("Byzantium", "Istanbul")
    return HookResult.deny("no such run") if "forbidden" in run.prompt else None


@add_hook("before_llm")
def editor(request):
    return HookResult.deny("no such request") if "unspeakable" in request.prompt else None
