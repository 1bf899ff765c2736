"""Every private name of OpenTelemetry that we use."""
