"""The `openai` client: its requests during an agent's run."""

from otelhooks.integrations.models.request import Request
from otelhooks.kit import Integration, Seam


class _Request(Request):
    client = "openai"


_CHAT = "openai.resources.chat.completions.completions"
_RESPONSES = "openai.resources.responses.responses"

INTEGRATION = Integration(
    "openai",
    packages=["openai"],
    seams=[
        Seam(f"{_CHAT}:Completions", "create", _Request.sync),
        Seam(f"{_CHAT}:Completions", "parse", _Request.sync, optional=True),
        Seam(f"{_CHAT}:AsyncCompletions", "create", _Request.awaiting),
        Seam(f"{_CHAT}:AsyncCompletions", "parse", _Request.awaiting, optional=True),
        Seam(f"{_RESPONSES}:Responses", "create", _Request.sync),
        Seam(f"{_RESPONSES}:AsyncResponses", "create", _Request.awaiting),
    ],
    versions={"openai": "==3.76.*"},
)
