from pydantic_ai import Agent
from pydantic_ai.models import infer_model

model = infer_model("openai-chat:scripted")


def run(function, prompt):
    Agent(model, tools=[function]).run_sync(prompt)
