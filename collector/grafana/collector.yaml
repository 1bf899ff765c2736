receivers:
  otlp:
    protocols:
      grpc: { endpoint: 0.0.0.0:4317 }
      http: { endpoint: 0.0.0.0:4318 }

processors:
  # Past this it refuses data, and otelhooks tries again.
  memory_limiter: { check_interval: 1s, limit_mib: 400, spike_limit_mib: 100 }
  # Jaeger's store joins the service's name, a tag's name and its value into a key of at most 65,000
  # bytes, and refuses a span with a longer one. This leaves 5,000 for the names.
  transform/fit_jaeger:
    error_mode: ignore
    trace_statements:
      - context: resource
        statements:
          - truncate_all(resource.attributes, 60000)
      - context: span
        statements:
          - truncate_all(span.attributes, 60000)
      - context: spanevent
        statements:
          - truncate_all(spanevent.attributes, 60000)
      # An error's message becomes a tag too. It goes through a map so that it is cut between characters.
      - context: span
        conditions:
          - Len(span.status.message) > 60000
        statements:
          - set(span.cache["message"], span.status.message)
          - truncate_all(span.cache, 60000)
          - set(span.status.message, span.cache["message"])

exporters:
  # What has been accepted waits on disk while its backend is down.
  otlp_grpc/jaeger:
    endpoint: jaeger:4317
    tls: { insecure: true }
    # Jaeger reports a failure that will never pass just as it does an outage, so this has an end.
    retry_on_failure: { max_elapsed_time: 10m }
    sending_queue: &on_disk { storage: file_storage, queue_size: 10000 }
  otlp_grpc/tempo:
    endpoint: lgtm:4317
    tls: { insecure: true }
    retry_on_failure: &for_ever { max_elapsed_time: 0s }
    sending_queue: *on_disk
  otlp_http/loki:
    endpoint: http://lgtm:3100/otlp
    retry_on_failure: *for_ever
    sending_queue: *on_disk
  otlp_http/prometheus:
    endpoint: http://lgtm:9090/api/v1/otlp
    retry_on_failure: *for_ever
    sending_queue: *on_disk

extensions:
  file_storage: { directory: /var/lib/otelcol }

service:
  extensions: [file_storage]
  pipelines:
    traces/jaeger:
      receivers: [otlp]
      processors: [memory_limiter, transform/fit_jaeger]
      exporters: [otlp_grpc/jaeger]
    traces/tempo:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/tempo]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/loki]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/prometheus]
