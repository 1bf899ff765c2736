"""LangChain and LangGraph."""

from otelhooks.integrations.agents.langchain import (
    bindings,
    hooks,
    models,
    retries,
    runs,
    skipped_calls,
    tools,
)
from otelhooks.integrations.agents.langchain.hooks import CONTROL_FLOW
from otelhooks.kit import Integration

_PARTS = (hooks, runs, models, bindings, tools, skipped_calls, retries)
INTEGRATION = Integration(
    "langchain",
    packages=["langchain_core", "langchain", "langgraph.pregel"],
    seams=[seam for part in _PARTS for seam in part.SEAMS],
    versions={"langchain-core": "==1.9.*", "langchain": "==1.7.*", "langgraph": "==1.3.*"},
    control_flow=CONTROL_FLOW,
)
