from agents import Agent, Runner, function_tool


def run(function, prompt):
    Runner.run_sync(Agent("actor", model="scripted", tools=[function_tool(function)]), prompt)
