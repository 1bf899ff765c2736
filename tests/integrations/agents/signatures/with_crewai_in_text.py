"""A model that asks for its tool in plain text."""

import json

from check import sent_in
from crewai import Agent, BaseLLM
from crewai.tools import tool


class InText(BaseLLM):
    def call(self, messages, *args, **kwargs):
        if len(messages) > 2:
            return "Final Answer: done"
        return f"Thought: so\nAction: act\nAction Input: {self.model}"


def run(function, prompt):
    model = InText(model=json.dumps(sent_in(prompt)))
    Agent(role="a", goal="b", backstory="c", llm=model, tools=[tool(function)]).kickoff("Act")
