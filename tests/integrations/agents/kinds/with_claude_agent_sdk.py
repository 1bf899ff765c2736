import os

import claude_agent_sdk as sdk
from cases import asked, ran, run_all, same, use
from mcp.server import MCPServer


def pay(amount: int, dry_run: bool = True) -> str:
    return ran.append((amount, dry_run)) or "paid"


async def test_a_local_server_that_converts_its_arguments_makes_one_call():
    server = MCPServer("bank", log_level="CRITICAL")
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


run_all(globals())
