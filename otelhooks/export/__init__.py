"""Getting telemetry out of the process: to an endpoint, or into a recording.

`plan.py` says where to, and `providers.py` builds an `ExportQueue` for each destination. Behind a
queue is a sender: an OTLP client (`otlp/`), the recording (`recording/`) or an SDK exporter.
"""
