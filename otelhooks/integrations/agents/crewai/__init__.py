"""CrewAI."""

from otelhooks.integrations.agents.crewai import hooks, runs, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "crewai", ["crewai"], [*hooks.SEAMS, *runs.SEAMS, *tools.SEAMS], {"crewai": "==1.15.*"}
)
