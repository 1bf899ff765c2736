"""Strands Agents."""

from otelhooks.integrations.agents.strands import calls, hooks
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "strands", ["strands"], [*hooks.SEAMS, *calls.SEAMS], {"strands-agents": "==1.70.*"}
)
