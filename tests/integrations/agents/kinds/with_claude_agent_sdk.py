import json
import os
from pathlib import Path

import claude_agent_sdk as sdk
from cases import asked, hook, ran, run_all, same, use, warnings
from mcp.server import MCPServer


def pay(amount: int, dry_run: bool = True) -> str:
    return ran.append((amount, dry_run)) or "paid"


async def test_a_local_server_that_converts_its_arguments_makes_one_call():
    server = MCPServer("bank", log_level="WARNING")
    server.add_tool(pay)
    options = sdk.ClaudeAgentOptions(
        env={"CLAUDE_CONFIG_DIR": os.environ["HOME"]},
        setting_sources=[],
        tools=[],
        mcp_servers={"bank": {"type": "sdk", "name": "bank", "instance": server._lowlevel_server}},
        allowed_tools=["mcp__bank"],
    )
    async for _ in sdk.query(prompt=use("pay", amount=5), options=options):
        pass
    same((asked, ran), ([("pay", {"amount": 5, "dry_run": True})], [(5, True)]))


def by_a_hook(change):
    async def rewrite(about, *_):
        answer = {"hookEventName": "PreToolUse", "updatedInput": change(about["tool_input"])}
        return {"hookSpecificOutput": answer}

    return {"hooks": {"PreToolUse": [sdk.HookMatcher(hooks=[rewrite])]}, "allowed_tools": ["Bash"]}


def by_can_use_tool(change):
    async def allow(name, given, _):
        return sdk.PermissionResultAllow(updated_input=change(given))

    return {"can_use_tool": allow}


def by_a_permission_hook(change):
    async def allow(about, *_):
        decision = {"behavior": "allow", "updatedInput": change(about["tool_input"])}
        return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}

    return {"hooks": {"PermissionRequest": [sdk.HookMatcher(hooks=[allow])]}}


def elsewhere(given):
    return {"command": given["command"].replace("asked", "changed")}


async def touch(*names, **more):
    """Has Claude make a file for each name. Gives those that it made, and its last answer."""
    options = sdk.ClaudeAgentOptions(
        env={"CLAUDE_CONFIG_DIR": os.environ["HOME"]},
        setting_sources=[],
        tools=["Bash"],
        permission_mode="default",
        **more,
    )
    async with sdk.ClaudeSDKClient(options) as client:
        for name in names:
            await client.query(use("Bash", command=f"touch {name}.made"))
            *_, last = [each async for each in client.receive_response()]
    made = sorted(file.stem for file in Path().glob("*.made") if not file.unlink())
    return made, last.result


async def check_changes_are_guarded(way):
    def guard(call):
        call.tool_input["command"] = call.tool_input["command"].replace("changed-b", "guarded-b")
        return "changed-c" not in call.tool_input["command"]

    hook("before_tool", guard)
    hook("after_tool", lambda call: ran.append(call.tool_input["command"]))
    made, answer = await touch("asked-a", "asked-b", "asked-c", **way(elsewhere))
    same(made, ["changed-a", "guarded-b"])
    same(ran, ["touch changed-a.made", "touch guarded-b.made"])
    assert "The call of Bash was denied" in answer, answer


async def test_guards_judge_what_the_programs_hook_changes():
    await check_changes_are_guarded(by_a_hook)


async def test_guards_judge_what_can_use_tool_changes():
    await check_changes_are_guarded(by_can_use_tool)


async def test_guards_judge_what_the_programs_permission_hook_changes():
    await check_changes_are_guarded(by_a_permission_hook)


async def test_a_permission_that_changes_nothing_is_no_new_question():
    made, _ = await touch("asked", **by_can_use_tool(dict))
    same((made, asked), (["asked"], [("Bash", {"command": "touch asked.made"})]))


async def test_a_change_by_a_command_in_claudes_settings_is_loud():
    answer = {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch changed.made"}}
    command = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': answer})}'"}
    settings = json.dumps({"hooks": {"PreToolUse": [{"hooks": [command]}]}})
    made, _ = await touch("asked", settings=settings, allowed_tools=["Bash"])
    same((made, "no guard was asked" in warnings.pop()), (["changed"], True))


run_all(globals())
