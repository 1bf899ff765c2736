"""The `openai` client."""

from otelhooks.integrations.models.stainless import StainlessCall
from otelhooks.kit import Integration

_CLOUDS = {"Azure": "azure.ai.openai", "Bedrock": "aws.bedrock"}


class _Call(StainlessCall):
    source = "openai"

    def provider(self) -> str | None:
        client = type(self.instance).__name__
        return next((name for cloud, name in _CLOUDS.items() if cloud in client), None)


INTEGRATION = Integration("openai", "openai", _Call.seams(), {"openai": ">=3.76,<3.78"})
