"""Strands Agents."""

from otelhooks.integrations.agents.strands import calls, hooks, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "strands",
    ["strands"],
    [*hooks.SEAMS, *calls.SEAMS, *tools.SEAMS],
    {"strands-agents": "==1.70.*"},
    control_flow={"InterruptException": "ask"},
)
