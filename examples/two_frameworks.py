"""A LangChain agent and a Pydantic AI agent, which know nothing of otelhooks or of `policy.py`.

pip install langchain langchain-openai "pydantic-ai-slim[openai]"
otelhooks run --hooks examples/policy.py examples/two_frameworks.py
"""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted_model import scripted_model


def refund(amount: int) -> str:
    """Pay a customer back."""
    return f"Refunded {amount}"


def reply(messages):
    """The model asks for the refund, and then repeats what it heard of it."""
    last = messages[-1]
    if last["role"] == "tool":
        return last["content"]
    return [("refund", {"amount": int(last["content"].split()[-1])})]


with scripted_model(reply) as url:
    endpoint = {"base_url": url, "api_key": "none"}
    support = create_agent(ChatOpenAI(model="scripted", **endpoint), [refund], name="support")
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(**endpoint))
    billing = Agent(model, tools=[refund])

    for prompt in ("Refund 50", "Refund 500"):
        print("LangChain:", support.invoke({"messages": prompt})["messages"][-1].text)
        print("Pydantic AI:", billing.run_sync(prompt).output)
