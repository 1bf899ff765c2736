"""Turns what the pipeline does into OpenTelemetry spans, logs and metrics, and exports them."""
