from cases import asked, ran, run_all, same, use
from selectools import Agent, AgentConfig, ToolPolicy, tool
from selectools.providers.openai_provider import OpenAIProvider


@tool(description="Pay.")
def pay(amount: int) -> str:
    return ran.append(amount) or "paid"


def test_a_call_that_its_own_policy_refuses_raises_no_alarm():
    config = AgentConfig(model="gpt-4o", tool_policy=ToolPolicy(deny=["pay"]))
    said = Agent(tools=[pay], provider=OpenAIProvider(), config=config).run(use("pay", amount=1))
    same((said.content.startswith("Result: "), asked, ran), (True, [], []))


run_all(globals())
