# One beside each program. It sends all the spans of a trace to the same gateway.
#
#   GATEWAY_HOST   a DNS name with an address for each gateway, and the name in their certificate
#   GATEWAY_CA     the file of the certificate authority that signed that
#   GATEWAY_TOKEN  the secret that agents and gateways share
#   AGENT_LISTEN   the address to take data on; 127.0.0.1 unless set
receivers:
  otlp:
    protocols:
      grpc: { endpoint: "${env:AGENT_LISTEN:-127.0.0.1}:4317" }
      http: { endpoint: "${env:AGENT_LISTEN:-127.0.0.1}:4318" }

processors:
  memory_limiter: { check_interval: 1s, limit_mib: 200, spike_limit_mib: 50 }

exporters:
  load_balancing:
    routing_key: traceID
    resolver:
      dns: { hostname: "${env:GATEWAY_HOST}", port: "4317" }
    protocol:
      otlp:
        # It connects by address, so it must be told which name to expect.
        tls: &tls { ca_file: "${env:GATEWAY_CA}", server_name_override: "${env:GATEWAY_HOST}" }
        auth: &token { authenticator: bearertokenauth }
        # Each gateway's share is queued and retried on its own. When that queue is full it waits: an
        # error would make the outer retry send the whole batch again, to the healthy gateways too.
        # It is in memory because these queues all have one name, and on disk would share one file.
        sending_queue: { enabled: true, queue_size: 100, num_consumers: 4, block_on_overflow: true }
        # Not for ever, or a gateway that has gone for good would keep that wait from ending.
        retry_on_failure: { enabled: true, max_elapsed_time: 5m }
    # Far longer than that wait. The default of 5s would turn it into an error.
    timeout: 24h
    # This is left with one failure: no gateway is known yet, so nothing has been sent. Without it, an
    # agent that starts while DNS is down would throw away all that it has on disk.
    retry_on_failure: &for_ever
      { enabled: true, initial_interval: 5s, max_interval: 30s, max_elapsed_time: 0s }
    sending_queue: &on_disk { enabled: true, storage: file_storage, queue_size: 10000, num_consumers: 4 }
  # Logs and metrics can go to any gateway.
  otlp_grpc:
    endpoint: "dns:///${env:GATEWAY_HOST}:4317"
    tls: *tls
    auth: *token
    retry_on_failure: *for_ever
    sending_queue: *on_disk

extensions:
  bearertokenauth: { token: "${env:GATEWAY_TOKEN}" }
  file_storage: { directory: /var/lib/otelcol }

service:
  extensions: [bearertokenauth, file_storage]
  pipelines:
    traces: { receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing] }
    logs: { receivers: [otlp], processors: [memory_limiter], exporters: [otlp_grpc] }
    metrics: { receivers: [otlp], processors: [memory_limiter], exporters: [otlp_grpc] }
