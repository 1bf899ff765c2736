"""The `anthropic` client: Messages, also on Bedrock and Vertex, and its tool runner."""

from otelhooks.integrations.models.anthropic_tools import SEAMS, traces_itself
from otelhooks.integrations.models.stainless import ClientRequest
from otelhooks.kit import Integration

_CLOUDS = {"Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}


class _Request(ClientRequest):
    source, paths = "anthropic", ("/v1/messages",)

    def provider(self) -> str:
        client = type(self.instance).__name__
        return next((name for cloud, name in _CLOUDS.items() if cloud in client), "anthropic")

    def is_traced(self) -> bool:
        return traces_itself(self.instance) or super().is_traced()


INTEGRATION = Integration(
    "anthropic",
    packages=["anthropic"],
    seams=[
        *_Request.seams(),
        *SEAMS,
    ],
    versions={"anthropic": "==2.25.*"},
)
