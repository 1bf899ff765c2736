"""The OpenAI Agents SDK."""

from otelhooks.integrations.agents.openai_agents import actions, handoffs, hooks, runs, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "openai_agents",
    packages=["agents._config"],
    seams=[*hooks.SEAMS, *runs.SEAMS, *tools.SEAMS, *actions.SEAMS, *handoffs.SEAMS],
    versions={"openai-agents": "==0.28.*"},
)
