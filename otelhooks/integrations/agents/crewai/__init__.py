"""CrewAI."""

from otelhooks.integrations.agents.crewai import functions, hooks, runs, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "crewai",
    packages=["crewai"],
    seams=[*hooks.SEAMS, *runs.SEAMS, *tools.SEAMS, *functions.SEAMS],
    versions={"crewai": "==1.15.*"},
)
