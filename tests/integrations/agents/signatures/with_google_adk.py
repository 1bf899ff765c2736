from google.adk.agents import LlmAgent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner

model = LiteLlm("openai/scripted")

LACKS = ("alias",)


async def run(function, prompt):
    async with InMemoryRunner(LlmAgent(name="actor", model=model, tools=[function])) as runner:
        await runner.run_debug(prompt, quiet=True)
