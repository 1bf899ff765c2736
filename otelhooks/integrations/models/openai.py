"""The `openai` client."""

from otelhooks.integrations.models.stainless import StainlessCall
from otelhooks.kit import Integration


class _OpenAICall(StainlessCall):
    source = "openai"
    clouds = {"Azure": "azure.ai.openai", "Bedrock": "aws.bedrock"}  # noqa: RUF012


INTEGRATION = Integration("openai", "openai", _OpenAICall.seams(), {"openai": ">=3.76,<3.78"})
