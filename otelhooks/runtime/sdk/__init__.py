"""Every private name of OpenTelemetry that we use. If a release moves one, we do without it."""
