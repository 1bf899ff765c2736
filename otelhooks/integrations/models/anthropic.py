"""The `anthropic` client: Messages, also on Bedrock and Vertex, and its tool runner."""

from otelhooks.integrations.models.anthropic_tools import SEAMS, traces_itself
from otelhooks.integrations.models.stainless import StainlessCall
from otelhooks.kit import Integration


class _AnthropicCall(StainlessCall):
    source = "anthropic"
    clouds = {"Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}  # noqa: RUF012

    def provider(self) -> str:
        return super().provider() or "anthropic"

    def has_span(self) -> bool:
        return not traces_itself(self.instance) and super().has_span()


INTEGRATION = Integration(
    "anthropic",
    packages=["anthropic"],
    seams=[*_AnthropicCall.seams(), *SEAMS],
    versions={"anthropic": "==2.25.*"},
)
