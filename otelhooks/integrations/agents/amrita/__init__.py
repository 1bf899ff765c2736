"""Amrita: every `trigger_event`, its matchers, its chats and its tool calls."""

from otelhooks.integrations.agents.amrita import calls, events, matchers
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "amrita",
    packages=["amrita_sense"],
    seams=[*events.SEAMS, *matchers.SEAMS, *calls.SEAMS],
    versions={"amrita-sense": "==1.1.3", "amrita-core": "==1.3.1"},
)
