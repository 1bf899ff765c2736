"""PraisonAI: its agents, its own hook system, its kanban store and its three job managers."""

from otelhooks.integrations.agents.praisonai import (
    agents,
    board,
    hooks,
    jobs,
    namesakes,
    tools,
)
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "praisonai",
    packages=["praisonaiagents", "praisonai_bot", "praisonai"],
    seams=[seam for part in (agents, tools, hooks, namesakes, board, jobs) for seam in part.SEAMS],
    versions={
        "praisonaiagents": ">=1.7.4,<=1.7.17",
        "praisonai-bot": ">=0.1.3,<=0.1.16",
        "praisonai": "==4.7.19",
    },
)
