# As many as you need, behind one DNS name. Each keeps the traces that matter, and a share of the rest.
#
#   GATEWAY_CERT, GATEWAY_KEY  the files of its certificate and key
#   GATEWAY_TOKEN              the secret that agents and gateways share
#   BACKEND_URL                an OTLP/HTTP endpoint
#   BACKEND_AUTHORIZATION      the whole value of the header that it wants
#   DECISION_WAIT              longer than a run takes; 120s unless set
#   KEEP_PERCENT               of the traces in which nothing went wrong; 10 unless set
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        tls: { cert_file: "${env:GATEWAY_CERT}", key_file: "${env:GATEWAY_KEY}" }
        auth: { authenticator: bearertokenauth }

processors:
  memory_limiter: { check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 20 }
  tail_sampling:
    decision_wait: ${env:DECISION_WAIT:-120s}
    num_traces: 100000
    # So that the late spans of a kept trace are kept too.
    decision_cache: { sampled_cache_size: 1000000 }
    policies:
      - name: errors
        type: status_code
        status_code: { status_codes: [ERROR] }
      - name: denials
        type: string_attribute
        string_attribute: { key: otelhooks.outcome, values: [deny, block, ask] }
      - name: slow-subscribers
        type: boolean_attribute
        boolean_attribute: { key: otelhooks.slow, value: true }
      - name: the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: ${env:KEEP_PERCENT:-10}

exporters:
  otlp_http:
    endpoint: ${env:BACKEND_URL}
    headers: { Authorization: "${env:BACKEND_AUTHORIZATION}" }
    retry_on_failure: { max_elapsed_time: 0s }
    sending_queue: { storage: file_storage, queue_size: 100000 }

extensions:
  bearertokenauth: { token: "${env:GATEWAY_TOKEN}" }
  file_storage: { directory: /var/lib/otelcol }

service:
  extensions: [bearertokenauth, file_storage]
  pipelines:
    traces: { receivers: [otlp], processors: [memory_limiter, tail_sampling], exporters: [otlp_http] }
    logs: { receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http] }
    metrics: { receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http] }
