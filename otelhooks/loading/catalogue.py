"""Lists the integrations, and the import that switches each on, without loading any of them."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from otelhooks.core.faults import contained
from otelhooks.patching.off_switch import AGENT_EVENTS, BOARD_EVENTS, JOB_EVENTS, Events

GROUP = "otelhooks.integrations"

_BUILT_IN = {
    "agents.langchain": ("langchain_core", "langchain", "langgraph.pregel"),
    "agents.openai_agents": ("agents._config",),  # Many programs have an `agents` of their own.
    "agents.pydantic_ai": ("pydantic_ai",),
    "agents.strands": ("strands",),
    "agents.crewai": ("crewai",),
    "agents.google_adk": ("google.adk",),
    "agents.mcp": ("mcp",),
    "agents.claude_agent_sdk": ("claude_agent_sdk",),
    "agents.praisonai": ("praisonaiagents", "praisonai_bot", "praisonai"),
    "agents.selectools": ("selectools",),
    "agents.amrita": ("amrita_sense",),
    "models.openai": ("openai",),
    "models.anthropic": ("anthropic",),
    "models.litellm": ("litellm",),
    "models.google_genai": ("google.genai",),
    "models.bedrock": ("botocore.client",),
    "models.ollama": ("ollama",),
    "events.django": ("django.dispatch",),
    "events.blinker": ("blinker",),
    "events.pluggy": ("pluggy",),
    "events.pyee": ("pyee",),
    "events.scrapy": ("scrapy",),
    "events.sphinx": ("sphinx",),
    "events.sqlalchemy": ("sqlalchemy",),
    "events.logging": ("logging",),
    "web.fastapi": ("fastapi",),
    "web.flask": ("flask",),
    "web.aiohttp": ("aiohttp.tracing",),
    "boards.hermes": ("hermes_cli",),
    "jobs.apscheduler": ("apscheduler",),
    "jobs.rq": ("rq",),
    "jobs.celery": ("celery",),
    "jobs.dramatiq": ("dramatiq",),
    "jobs.huey": ("huey",),
    "jobs.arq": ("arq",),
    "jobs.django_tasks": ("django.tasks", "django_tasks_db"),
    "jobs.starlette": ("starlette",),
}
"""Each module below `otelhooks.integrations`, and the packages of its `INTEGRATION`."""

MODEL_CLIENTS = {module.partition(".")[2] for module in _BUILT_IN if module.startswith("models.")}

_FIRES: dict[str, Events] = {
    "agents": AGENT_EVENTS,
    "models": AGENT_EVENTS,
    "boards": BOARD_EVENTS,
    "jobs": JOB_EVENTS,
    "events": (),
    "web": (),
    **dict.fromkeys(("agents.praisonai", "agents.selectools", "agents.amrita"), None),
}
"""What the integrations of each folder can fire. The last three pass on their libraries' events."""

UNCOVERED = {
    "agent_framework": "Microsoft Agent Framework",
    "agentscope": "AgentScope",
    "agno": "Agno",
    "atomic_agents": "Atomic Agents",
    "autogen": "AG2",
    "autogen_core": "AutoGen",
    "beeai_framework": "BeeAI",
    "camel.agents": "CAMEL",
    "dspy": "DSPy",
    "griptape": "Griptape",
    "haystack.components": "Haystack",
    "langroid": "Langroid",
    "letta": "Letta",
    "livekit.agents": "LiveKit Agents",
    "llama_index.core": "LlamaIndex",
    "metagpt": "MetaGPT",
    "mirascope": "Mirascope",
    "pipecat": "Pipecat",
    "qwen_agent": "Qwen-Agent",
    "semantic_kernel": "Semantic Kernel",
    "smolagents": "smolagents",
}
"""Agent frameworks that no built-in integration covers, by a package that each imports."""

BUSES = {
    "mkdocs.plugins:PluginCollection": "MkDocs's plugins",
    "playhouse.signals:Signal": "peewee's signal receivers",
    "tortoise.models:Model": "Tortoise's signal listeners",
}
"""The tested targets for `--bus`, as in docs/how-to/buses.md, and what each times."""

NAMESAKES = {
    "AsyncAgentObserver": "selectools",
    "HookRegistry": "praisonaiagents",
    "HookResult": "praisonaiagents",
}
"""Classes of ours that a program may hand to the library which has its own by that name."""


class Entry(NamedTuple):
    """`load()` gives the integration to apply when `package` is imported."""

    name: str
    """Until a third party's integration is loaded, we know it only by the name of its package."""
    package: str
    load: Callable[[], object]
    fires: Events = None


def entries() -> list[Entry]:
    built_in = [
        _built_in(module, package) for module, packages in _BUILT_IN.items() for package in packages
    ]
    return built_in + (_third_parties() or [])


def _built_in(module: str, package: str) -> Entry:
    folder, _, name = module.partition(".")
    fires = _FIRES.get(module, _FIRES[folder])
    return Entry(name, package, _loader_of(f"integrations.{module}"), fires)


@contained  # Any package's broken metadata makes this raise, and ours must apply all the same.
def _third_parties() -> list[Entry]:
    from importlib.metadata import entry_points  # Too slow for every import of a public name.

    return [Entry(point.name, point.name, point.load) for point in entry_points(group=GROUP)]


def _loader_of(module: str) -> Callable[[], object]:
    return lambda: import_module(f"otelhooks.{module}").INTEGRATION


HTTP = Entry("http", "httpx", _loader_of("integrations.models.http"))
"""Reads model requests in the general HTTP clients.

It is applied with the first guard, or with one of `SEND_BY_HTTP`, and not at an import.
"""

SEND_BY_HTTP = ("openai", "anthropic", "litellm", "google_genai", "ollama")
"""botocore is not among them, since most of its users never call a model."""

THREADS = Entry("threads", "threading", _loader_of("patching.threads"), AGENT_EVENTS)
"""Carries operations into threads.

It is applied at the first operation, not at an import, since every program imports `threading`.
"""
