"""The `openai` client: Chat Completions and Responses."""

from otelhooks.integrations.models.stainless import ClientRequest
from otelhooks.kit import Integration

_HOSTS = {
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
}


class _Request(ClientRequest):
    source, paths = "openai", ("/chat/completions", "/responses")

    def provider(self) -> str:
        host = self.instance.base_url.host
        is_azure = "Azure" in type(self.instance).__name__ or host.endswith(".azure.com")
        return "azure.ai.openai" if is_azure else _HOSTS.get(host, "openai")


INTEGRATION = Integration("openai", "openai", _Request.seams(), {"openai": "==3.76.*"})
