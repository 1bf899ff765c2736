from strands import Agent, tool
from strands.models.openai import OpenAIModel

model = OpenAIModel(model_id="scripted")

LACKS = ("alias",)


def run(function, prompt):
    Agent(model, tools=[tool(function)], callback_handler=None)(prompt)
