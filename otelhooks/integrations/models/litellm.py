"""LiteLLM: its requests during an agent's run."""

from otelhooks.integrations.models.request import Request
from otelhooks.kit import Integration, seams


class _Request(Request):
    client = "litellm"

    def provider(self) -> str:
        prefix, slash, _ = str(self.arguments.get("model")).partition("/")
        return prefix if slash else "openai"


INTEGRATION = Integration(
    "litellm",
    packages=["litellm"],
    seams=[
        *seams("litellm", completion=_Request.sync, acompletion=_Request.awaiting),
        *seams("litellm", responses=_Request.sync, aresponses=_Request.awaiting),
    ],
    versions={"litellm": "==1.114.*"},
)
