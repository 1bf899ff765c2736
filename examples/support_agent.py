"""A LangChain agent with two tools, a middleware and a callback. It never imports otelhooks."""

import time

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI
from scripted_model import scripted_model

PRICES = {1041: 40, 1042: 250}


def look_up_order(order: int) -> int:
    """Find what an order cost, in dollars."""
    return PRICES[order]


def refund(order: int, amount: int) -> str:
    """Pay a customer back."""
    return f"Refunded ${amount} for order {order}"


@dynamic_prompt
def add_date(request):
    return f"You work in a shop's support team. Today is {time.strftime('%A')}."


def connect():
    time.sleep(0.3)  # Stands in for logging in to a remote database.
    return []


class AuditLog(BaseCallbackHandler):
    def on_tool_end(self, output, **details):
        database = connect()
        database.append(output)


def reply(messages):
    """The model's script: look the order up, refund what it cost, and repeat the result."""
    order = int(messages[1]["content"].split()[-1])
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        return [("look_up_order", {"order": order})]
    if len(results) == 1:
        return [("refund", {"order": order, "amount": int(results[0])})]
    return results[-1]


with scripted_model(reply) as url:
    model = ChatOpenAI(model="scripted", base_url=url, api_key="none")
    agent = create_agent(model, [look_up_order, refund], middleware=[add_date], name="support")
    config = {"callbacks": [AuditLog()]}
    for order in PRICES:
        answer = agent.invoke({"messages": f"Please refund order {order}"}, config)
        print(answer["messages"][-1].text)
