"""Getting telemetry out of the process: to an endpoint, or into a recording."""
