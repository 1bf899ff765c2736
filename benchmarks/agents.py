"""The CPU that we add to a LangChain agent, with its spans exported over OTLP."""

import sys
from functools import partial

from benchmarks.timing import best, show
from benchmarks.workers import sdk_tracing, serve, worker
from tests.support.model import Model
from tests.support.receiver import Receiver

TOKENS = 2000
TWO_CALLS = 'use weather {"city": "Oslo"} use weather {"city": "Rome"}'


def serve_agent(flush):
    from langchain.agents import create_agent
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_openai import ChatOpenAI

    def weather(city: str) -> str:
        """The weather."""
        return f"Sunny in {city}"

    class Printer(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_): ...

    model = ChatOpenAI(model="scripted", stream_usage=True)
    agent = create_agent(model, [weather])

    def run():
        assert agent.invoke({"messages": TWO_CALLS})["messages"][-1].text.count("Sunny") == 2

    def stream():
        chunks = model.stream("say " + "word " * TOKENS, {"callbacks": [Printer()]})
        assert sum(bool(chunk.content) for chunk in chunks) == TOKENS

    serve(flush, run=run, stream=stream)


def plain():
    serve_agent(lambda: True)


def ours():
    import otelhooks

    otelhooks.configure()
    serve_agent(otelhooks.flush)


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    provider = sdk_tracing()
    LangChainInstrumentor().instrument(tracer_provider=provider)
    serve_agent(provider.force_flush)


def main():
    with Receiver() as receiver, Model() as model:
        start = partial(worker, __spec__.name, env={**receiver.env, **model.env})
        with start("plain") as bare, start("ours") as mine, start("openinference") as theirs:
            alone, us, them = best(*(partial(each, "run", 20) for each in (bare, mine, theirs)))
            title = f"Added to a run with two tool calls, of {alone * 1000:.1f} ms"
            show(title, us - alone, "OpenInference", them - alone, 1.0)
            alone, us = best(*(partial(each, "stream", 1) for each in (bare, mine)))
            show(f"A stream of {TOKENS:,} tokens with one callback", us, "without us", alone, 1.2)


if __name__ == "__main__":
    globals()[sys.argv[1] if sys.argv[1:] else "main"]()
