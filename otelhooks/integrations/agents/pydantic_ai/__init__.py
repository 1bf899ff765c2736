"""Pydantic AI."""

from otelhooks.integrations.agents.pydantic_ai import calls, hooks, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "pydantic_ai",
    ["pydantic_ai"],
    [*hooks.SEAMS, *calls.SEAMS, *tools.SEAMS],
    {"pydantic-ai-slim": "==2.82.*"},
)
