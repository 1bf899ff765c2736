from check import sent_in
from praisonaiagents import Agent

LACKS = ("alias", "model")


def run(function, prompt):
    agent = Agent(instructions="Act", llm="scripted", tools=[function])
    agent.execute_tool("Act", sent_in(prompt))  # It mends a name that is nearly right.
