from crewai import LLM, Agent
from crewai.tools import tool

model = LLM(model="scripted", provider="openai")


def run(function, prompt):
    Agent(role="a", goal="b", backstory="c", llm=model, tools=[tool(function)]).kickoff(prompt)
