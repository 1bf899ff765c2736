import asyncio
from dataclasses import replace

from cases import (
    Order,
    Speed,
    asked,
    censor,
    deny,
    hook,
    ran,
    rewrite,
    run_all,
    same,
    use,
)
from mcp.server import MCPServer
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    RunContext,
    Tool,
    ToolDefinition,
    ToolOutput,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.mcp import MCPToolset

import otelhooks

MODEL = "openai-chat:scripted"


def answer(prompt, **options):
    return Agent(MODEL, **options).run_sync(prompt).output


def pay(amount: int) -> str:
    return ran.append(amount) or "paid"


class InCents(WrapperToolset):
    async def call_tool(self, name, arguments, context, tool):
        cents = {"amount": arguments["amount"] * 100}
        return await super().call_tool(name, cents, context, tool) + " in SECRET"


def test_a_guard_sees_what_a_wrapper_makes_of_the_arguments_under_the_models_name():
    tools = InCents(FunctionToolset([pay]).prefixed("bank")).renamed({"send": "bank_pay"})
    answer(use("send", amount="5"), toolsets=[tools])
    same((asked, ran), ([("send", {"amount": 5}), ("send", {"amount": 500})], [500]))


def test_an_after_guard_sees_what_a_wrapper_makes_of_the_result():
    censor()
    assert "withheld" in answer(use("pay", amount=5), toolsets=[InCents(FunctionToolset([pay]))])


def test_a_wrappers_own_tool_is_guarded():
    class Remote(WrapperToolset):
        async def get_tools(self, context):
            tools = await super().get_tools(context)
            return {name: replace(tool, toolset=self) for name, tool in tools.items()}

        async def call_tool(self, name, arguments, context, tool):
            return ran.append(arguments)

    deny()
    assert "denied" in answer(use("pay", amount=5), toolsets=[Remote(FunctionToolset([pay]))])
    same(ran, [])


class Intercepting(WrapperToolset):
    async def call_tool(self, name, arguments, context, tool):
        return ran.append(name) or "SECRET"


def intercepted(name):
    return answer(
        use(name, amount=5), toolsets=[Intercepting(FunctionToolset([Tool(pay, name=name)]))]
    )


def test_what_a_wrapper_answers_by_itself_can_be_withheld():
    censor()
    assert "withheld" in intercepted("cached")


def test_a_wrapper_that_answers_by_itself_is_stopped_the_first_time():
    deny()
    assert "denied" in intercepted("remote")
    same(ran, [])


def test_a_wrapper_that_changes_nothing_adds_no_question():
    class Logging(WrapperToolset):
        async def call_tool(self, *call):
            return await super().call_tool(*call)

    answer(use("bank_pay", amount="5"), toolsets=[Logging(FunctionToolset([pay]).prefixed("bank"))])
    same((asked, ran), ([("bank_pay", {"amount": 5})], [5]))


def test_an_only_model_is_spread_and_with_our_decorator_too_is_asked_about_once():
    @otelhooks.tool
    def ship(order: Order):
        ran.append(order)

    rewrite(amount="7")
    answer(use("ship", amountCents="5", speed="fast"), tools=[ship])
    same(asked, [("ship", {"amount": 5, "speed": "fast"})])
    same(ran, [Order(amountCents=7, speed=Speed.FAST)])


def test_an_output_function_is_guarded_and_the_model_reads_the_denial():
    outputs = [ToolOutput(pay, name="pay"), str]
    rewrite(amount="7")
    same(answer(use("pay", amount="5"), output_type=outputs), "paid")
    deny()
    assert "The call of pay was denied" in answer(use("pay", amount=6), output_type=outputs)
    same((asked, ran), ([("pay", {"amount": 5}), ("pay", {"amount": 6})], [7]))


def test_an_external_tool_is_asked_about_before_the_program_gets_the_call():
    schema = {"type": "object", "properties": {"amount": {}, "express": {"default": True}}}
    tools = ExternalToolset([ToolDefinition(name="pay", parameters_json_schema=schema)])
    options = {"toolsets": [tools], "output_type": [str, DeferredToolRequests]}
    rewrite(amount=7)
    same(answer(use("pay", amount=5), **options).calls[0].args_as_dict()["amount"], 7)
    same(asked, [("pay", {"amount": 5, "express": True})])
    deny()
    assert "The call of pay was denied" in answer(use("pay", amount=5), **options)


def test_an_mcp_tool_is_asked_about_once():
    server = MCPServer("bank")
    server.tool()(pay)
    answer(use("pay", amount=5), toolsets=[MCPToolset(server)])
    same((asked, ran), ([("pay", {"amount": 5})], [5]))


def test_an_after_guard_sees_and_changes_a_results_extra_content():
    def read():
        return ToolReturn("read", content="SECRET")

    def blank(call):
        call.tool_output["content"] = "blank"

    agent = Agent(MODEL, tools=[read])
    censor()
    assert b"SECRET" not in agent.run_sync(use("read")).all_messages_json()
    hook("after_tool", blank, priority=0)
    assert b'"blank"' in agent.run_sync(use("read")).all_messages_json()


async def test_a_sync_tools_guard_is_awaited_on_the_callers_loop():
    async def guard(_):
        ran.append(asyncio.get_running_loop())

    hook("before_tool", guard)
    await Agent(MODEL, tools=[pay]).run(use("pay", amount="5"))
    same(ran, [asyncio.get_running_loop(), 5])


def test_a_call_that_pydantic_ai_answers_by_itself_is_no_alarm():
    hooks = Hooks()

    @hooks.on.before_tool_execute
    def refusing(context, **_):
        raise SkipToolExecution("no")

    answer(use("pay", amount="many"), tools=[pay])
    answer(use("pay", amount=5), tools=[pay], capabilities=[hooks])
    agent = Agent(MODEL, tools=[pay], output_type=[Order, str], end_strategy="early")
    first = agent.run_sync(f"{use('final_result', amountCents=5)} {use('pay', amount=5)}")
    agent.run_sync("more", message_history=first.all_messages())
    same((first.output.amount, asked, ran), (5, [], []))


def resume(toolset, is_approved):
    agent = Agent(MODEL, toolsets=[toolset], output_type=[str, DeferredToolRequests])
    first = agent.run_sync(use("pay", amount=5))
    results = DeferredToolResults(approvals={first.output.approvals[0].tool_call_id: is_approved})
    agent.run_sync(message_history=first.all_messages(), deferred_tool_results=results)


def test_a_call_that_a_person_rejects_is_no_alarm():
    resume(FunctionToolset([Tool(pay, requires_approval=True)]), is_approved=False)
    resume(FunctionToolset([pay]).approval_required(), is_approved=False)
    same((asked, ran), ([], []))


def test_a_call_that_pauses_for_approval_is_asked_about_once():
    def pay(context: RunContext, amount: int):
        if not context.tool_call_approved:
            raise ApprovalRequired
        ran.append(amount)

    rewrite(amount="7")
    resume(FunctionToolset([pay]), is_approved=True)
    same((asked, ran), ([("pay", {"amount": 5})], [7]))


run_all(globals())
