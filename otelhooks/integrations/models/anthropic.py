"""The `anthropic` client: Messages, also on Bedrock and Vertex, and its tool runner."""

from otelhooks.integrations.models.anthropic_tools import SEAMS, traces_itself
from otelhooks.integrations.models.stainless import StainlessCall
from otelhooks.kit import Integration

_CLOUDS = {"Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}


class _Call(StainlessCall):
    source = "anthropic"

    def provider(self) -> str:
        client = type(self.instance).__name__
        return next((name for cloud, name in _CLOUDS.items() if cloud in client), "anthropic")

    def has_span(self) -> bool:
        return not traces_itself(self.instance) and super().has_span()


INTEGRATION = Integration(
    "anthropic",
    packages=["anthropic"],
    seams=[
        *_Call.seams(),
        *SEAMS,
    ],
    versions={"anthropic": "==2.25.*"},
)
