import asyncio

from cases import asked, censor, deny, hook, ran, rewrite, run_all, same
from fastmcp import Client, Context, FastMCP
from fastmcp.server.transforms.search import RegexSearchTransform
from fastmcp.tools import Tool, ToolResult
from fastmcp.tools.tool_transform import ArgTransform


def refund(amount: int, context: Context, dry_run: bool = True) -> str:
    return ran.append((amount, dry_run)) or "refunded"


async def call(server, tool, /, **arguments):
    async with Client(server) as client:
        return (await client.call_tool(tool, arguments, raise_on_error=False)).content[0].text


async def test_a_tool_behind_a_search_proxy_is_asked_about_under_its_own_name():
    deny(matcher="refund")
    server = FastMCP(tools=[refund], transforms=[RegexSearchTransform()])
    said = await call(server, "call_tool", name="refund", arguments={"amount": "5"})
    same((said, ran), ("The call of refund was denied: no", []))
    same(asked[1:], [("refund", {"amount": 5, "dry_run": True})])


async def test_a_mounted_tool_is_one_call_under_the_name_that_clients_see():
    server = FastMCP()
    server.mount(FastMCP(tools=[refund]), namespace="shop")
    await call(server, "shop_refund", amount="5")
    same(asked, [("shop_refund", {"amount": 5, "dry_run": True})])


async def test_a_transformed_tool_shows_the_functions_own_arguments():
    changes = {
        "amount": ArgTransform(name="sum"),
        "dry_run": ArgTransform(hide=True, default=False),
    }
    renamed = Tool.from_tool(Tool.from_function(refund), name="repay", transform_args=changes)
    await call(FastMCP(tools=[renamed]), "repay", sum="5")
    same(asked, [("repay", {"amount": 5, "dry_run": False})])


async def test_a_tool_class_is_guarded():
    class Own(Tool):
        async def run(self, arguments):
            return ToolResult(content=arguments["word"])

    rewrite(word="fog")
    same(
        await call(
            FastMCP(tools=[Own(name="own", parameters={"type": "object"})]), "own", word="a"
        ),
        "fog",
    )


async def test_an_invalid_rewrite_fails_as_the_models_arguments_would():
    expected = await call(FastMCP(tools=[refund]), "refund", amount="lots")
    rewrite(amount="lots")
    same((await call(FastMCP(tools=[refund]), "refund", amount=1), ran), (expected, []))
    assert "call[refund]" in expected


def fail() -> str:
    raise ValueError("SECRET")


async def test_after_guards_see_an_errors_text():
    censor()
    assert "was withheld" in await call(FastMCP(tools=[fail]), "fail")


async def test_a_changed_error_stays_masked():
    hook("after_tool", lambda call: setattr(call, "tool_output", f"{call.tool_output}!"))
    assert "SECRET" not in await call(FastMCP(tools=[fail], mask_error_details=True), "fail")


async def test_an_async_guard_of_a_sync_tool_runs_on_the_servers_loop():
    async def guard(_):
        ran.append(asyncio.get_running_loop())

    hook("before_tool", guard)
    await call(FastMCP(tools=[refund]), "refund", amount=1)
    same(ran, [asyncio.get_running_loop(), (1, True)])


run_all(globals())
