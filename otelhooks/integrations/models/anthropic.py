"""The `anthropic` client: Messages, also on Bedrock and Vertex."""

from otelhooks.integrations.models.stainless import ClientRequest
from otelhooks.kit import Integration, libraries_have_spans

_CLOUDS = {"Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}


class _Request(ClientRequest):
    source, paths = "anthropic", ("/v1/messages",)

    def provider(self) -> str:
        client = type(self.instance).__name__
        return next((name for cloud, name in _CLOUDS.items() if cloud in client), "anthropic")

    def is_traced(self) -> bool:
        has_a_tracer = getattr(self.instance, "_tracer", None) is not None
        return (has_a_tracer and libraries_have_spans()) or super().is_traced()


INTEGRATION = Integration("anthropic", "anthropic", _Request.seams(), {"anthropic": "==2.25.*"})
