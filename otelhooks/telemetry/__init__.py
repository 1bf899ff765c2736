"""The probe, in OpenTelemetry terms."""
