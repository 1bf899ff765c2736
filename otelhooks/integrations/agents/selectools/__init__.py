"""selectools: its observer events, and spans for its runs, model calls, tools and observers.

Tool calls are operations, so hooks can stop them. Everything else can only be heard.
"""

from otelhooks.integrations.agents.selectools import calls, observers
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "selectools",
    packages=["selectools"],
    seams=[*calls.SEAMS, *observers.SEAMS],
    versions={"selectools": "==1.3.0"},
)
