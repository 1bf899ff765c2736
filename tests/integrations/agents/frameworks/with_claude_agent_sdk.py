import os

import claude_agent_sdk as sdk

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast


@sdk.tool("weather", "The weather.", {"city": str})
async def weather(args):
    return {"content": [{"type": "text", "text": forecast(args["city"])}]}


@sdk.tool("ask_scout", "Ask another agent.", {"topic": str})
async def ask_scout(args):
    return {"content": [{"type": "text", "text": await run_async(SCOUTS_TASK)}]}


async def slow_hook(about, call_id, context):
    dawdle(about["tool_input"].get("city"))
    return {}


async def deny_hook(about, call_id, context):
    if "Atlantis" not in str(about["tool_input"]):
        return {}
    no = {"permissionDecision": "deny", "permissionDecisionReason": "no such city"}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **no}}


async def crashing_hook(about, call_id, context):
    assert about["tool_input"].get("city") != "Chernobyl", "private crash"
    return {}


def options(**more):
    return sdk.ClaudeAgentOptions(
        env={"CLAUDE_CONFIG_DIR": os.environ["HOME"]},
        setting_sources=[],
        tools=["Bash"],
        system_prompt="Forecast.",
        mcp_servers={"local": sdk.create_sdk_mcp_server("local", tools=[weather, ask_scout])},
        allowed_tools=["mcp__local", "Bash"],
        hooks={"PreToolUse": [sdk.HookMatcher(hooks=[slow_hook, deny_hook, crashing_hook])]},
        **more,
    )


async def last(messages):
    return [each async for each in messages if isinstance(each, sdk.ResultMessage)][-1]


async def run_async(prompt):
    return (await last(sdk.query(prompt=prompt, options=options()))).result


async def run_streamed(prompt):
    async with sdk.ClaudeSDKClient(options(include_partial_messages=True)) as client:
        await client.query(prompt)
        return (await last(client.receive_response())).result


async def resumed(prompt):
    async with sdk.ClaudeSDKClient(options()) as client:
        for greeting in ("Hello", "Hello again"):
            await client.query(greeting)
            first = await last(client.receive_response())
    return (await last(sdk.query(prompt=prompt, options=options(resume=first.session_id)))).result
