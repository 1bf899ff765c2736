"""The google-genai client."""

from otelhooks.kit import ClientCall, Integration, is_traced_by_another


class _GenAICall(ClientCall):
    def provider(self) -> str | None:
        return "gcp.vertex_ai" if self.instance.vertexai else None

    def has_span(self) -> bool:
        return not is_traced_by_another("google-genai")


_CLIENT = "google.genai._api_client:BaseApiClient"
INTEGRATION = Integration(
    "google_genai",
    packages=["google.genai"],
    seams=[
        _GenAICall.at(f"{_CLIENT}._request"),
        # Another instrumentor's plain wrapper would hide that it is async.
        _GenAICall.at(f"{_CLIENT}._async_request", shape="awaiting"),
    ],
    versions={"google-genai": "==3.12.*"},
)
