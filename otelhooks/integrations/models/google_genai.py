"""The google-genai client."""

from otelhooks.kit import ClientCall, Integration, is_traced_by_another, seams


class _GenAICall(ClientCall):
    source = "google_genai"

    def provider(self) -> str | None:
        return "gcp.vertex_ai" if self.instance.vertexai else None

    def has_span(self) -> bool:
        return not is_traced_by_another("google-genai")


INTEGRATION = Integration(
    "google_genai",
    packages=["google.genai"],
    seams=seams(
        "google.genai._api_client:BaseApiClient",
        _request=_GenAICall.sync,
        _async_request=_GenAICall.awaiting,
    ),
    versions={"google-genai": "==3.12.*"},
)
