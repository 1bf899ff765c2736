"""Runs each framework's retry helpers while a guard denies every answer."""

import asyncio
import atexit
import gc
from contextlib import suppress

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import RetryPolicy
from pydantic_ai.models.fallback import FallbackModel

import otelhooks

atexit.register(gc.freeze)  # Python's last garbage collection would take a second.
otelhooks.add_hook("after_llm", lambda _: False)
model = ChatOpenAI(model="scripted")
retrying = model.with_retry(wait_exponential_jitter=False)


def with_retry(prompt):
    retrying.invoke(prompt)


def with_async_retry(prompt):
    asyncio.run(retrying.ainvoke(prompt))


def with_retry_in_a_batch(prompt):
    retrying.batch([prompt])


def retry_middleware(prompt):
    middleware = [ModelRetryMiddleware(initial_delay=0)]
    create_agent(model, middleware=middleware).invoke({"messages": prompt})


def with_fallbacks(prompt):
    model.with_fallbacks([model]).invoke(prompt)


def fallback_middleware(prompt):
    create_agent(model, middleware=[ModelFallbackMiddleware(model)]).invoke({"messages": prompt})


def retry_policy(prompt):
    graph, policy = StateGraph(MessagesState), RetryPolicy(initial_interval=0, jitter=False)
    graph.add_node("ask", lambda _: model.invoke(prompt), retry_policy=policy)
    graph.set_entry_point("ask").compile().invoke({"messages": []})


def agents_sdk(prompt):
    retry = agents.ModelRetrySettings(max_retries=2, policy=lambda _: True)
    settings = agents.ModelSettings(retry=retry)
    agents.Runner.run_sync(agents.Agent("a", model="scripted", model_settings=settings), prompt)


def fallback_model(prompt):
    pydantic_ai.Agent(FallbackModel("openai-chat:one", "openai-chat:other")).run_sync(prompt)


for helper in (
    with_retry,
    with_async_retry,
    with_retry_in_a_batch,
    retry_middleware,
    with_fallbacks,
    fallback_middleware,
    retry_policy,
    agents_sdk,
    fallback_model,
):
    with suppress(otelhooks.HookDenied):
        helper(helper.__name__)
        raise AssertionError(f"{helper.__name__} raised no HookDenied")
    print(helper.__name__)
