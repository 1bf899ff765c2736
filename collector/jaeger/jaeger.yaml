# Jaeger, keeping a week of traces on disk.
receivers:
  otlp:
    protocols:
      grpc: { endpoint: 0.0.0.0:4317 }
      http: { endpoint: 0.0.0.0:4318 }

exporters:
  jaeger_storage_exporter:
    trace_storage: disk
    # Badger refuses a span with a tag of about 65,000 bytes, and a sender that heard of it would be told
    # to try again, in vain. Behind a queue, that span is logged and lost, and the rest are stored.
    # This image has no processor that shortens values. The queue is short because it is in memory.
    queue: { enabled: true, sizer: requests, queue_size: 100, num_consumers: 4, block_on_overflow: true }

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
    traces: { receivers: [otlp], exporters: [jaeger_storage_exporter] }
