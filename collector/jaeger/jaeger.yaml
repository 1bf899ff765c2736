# Jaeger, keeping a week of traces on disk.
receivers:
  otlp:
    protocols:
      grpc: { endpoint: 0.0.0.0:4317 }
      http: { endpoint: 0.0.0.0:4318 }

exporters:
  jaeger_storage_exporter:
    trace_storage: disk

extensions:
  jaeger_storage:
    backends:
      disk:
        badger:
          directories: { keys: /tmp/jaeger/, values: /tmp/jaeger/ }
          ephemeral: false
          ttl: { spans: 168h }
  jaeger_query:
    storage: { traces: disk }

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    # No batching, so that a span is stored before it is acknowledged.
    traces: { receivers: [otlp], exporters: [jaeger_storage_exporter] }
