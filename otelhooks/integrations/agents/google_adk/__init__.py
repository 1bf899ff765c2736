"""Google's Agent Development Kit."""

from otelhooks.integrations.agents.google_adk import hooks, runs, tools
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "google_adk",
    packages=["google.adk"],
    seams=[*hooks.SEAMS, *runs.SEAMS, *tools.SEAMS],
    versions={"google-adk": "==2.17.*"},
)
