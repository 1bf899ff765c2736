"""The ollama client. It needs no seam: it neither retries nor wraps errors, and sends by httpx."""

from otelhooks.kit import Integration

INTEGRATION = Integration("ollama", ["ollama"], [], {"ollama": "==0.6.*"})
