"""LangChain and LangGraph."""

from otelhooks.integrations.agents.langchain import hooks, retries, runs, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "langchain",
    packages=["langchain_core", "langchain", "langgraph.pregel"],
    seams=[*hooks.SEAMS, *runs.SEAMS, *tools.SEAMS, *retries.SEAMS],
    versions={"langchain-core": "==1.9.*", "langchain": "==1.7.*", "langgraph": "==1.3.*"},
)
