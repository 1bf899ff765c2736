"""Our OTLP client. The SDK's exporters hide the backend's answer, and retry in their own way."""
