"""CrewAI."""

from otelhooks.integrations.agents.crewai import conversion, functions, hooks, runs, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "crewai",
    packages=["crewai"],
    seams=[*hooks.SEAMS, *runs.SEAMS, *tools.SEAMS, *conversion.SEAMS, *functions.SEAMS],
    versions={"crewai": "==1.15.*"},
)
