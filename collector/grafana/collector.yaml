receivers:
  otlp:
    protocols:
      grpc: { endpoint: 0.0.0.0:4317 }
      http: { endpoint: 0.0.0.0:4318 }

processors:
  # Past this it refuses data, and otelhooks tries again.
  memory_limiter: { check_interval: 1s, limit_mib: 400, spike_limit_mib: 100 }

exporters:
  # What has been accepted waits on disk, for as long as its backend is down.
  otlp_grpc/jaeger:
    endpoint: jaeger:4317
    tls: { insecure: true }
    retry_on_failure: &for_ever { max_elapsed_time: 0s }
    sending_queue: &on_disk { storage: file_storage, queue_size: 10000 }
  otlp_grpc/tempo:
    endpoint: lgtm:4317
    tls: { insecure: true }
    retry_on_failure: *for_ever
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
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/jaeger, otlp_grpc/tempo]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/loki]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/prometheus]
