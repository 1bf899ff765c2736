import openai
from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner
from agents.extensions.models.litellm_model import LitellmModel
from bodies import RESPONSES, at
from harness import play, route


def routes(name, model, can=""):
    agent = Agent("agent", model=model, model_settings=ModelSettings(include_usage=True))

    async def send(ask):
        if not ask.stream:
            return await Runner.run(agent, ask.said)
        return Runner.run_streamed(agent, ask.said).stream_events()

    route(name, send, at("final_output"), lambda event: RESPONSES[1](at("data")(event)), can=can)
    return agent


client = openai.AsyncOpenAI()
agent = routes("responses", OpenAIResponsesModel("scripted", client), "retry")
route("sync responses", lambda a: Runner.run_sync(agent, a.said), at("final_output"))
routes("chat", OpenAIChatCompletionsModel("scripted", client), "retry")
routes("litellm", LitellmModel("anthropic/scripted"))
play()
