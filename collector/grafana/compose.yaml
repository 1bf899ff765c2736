# The Collector in front of Grafana (http://localhost:3000) and Jaeger (http://localhost:16686).
name: otelhooks

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.159.0
    restart: unless-stopped
    mem_limit: 512m
    depends_on:
      queue-owner: { condition: service_completed_successfully }
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - ./collector.yaml:/etc/otelcol-contrib/config.yaml:ro
      - queue:/var/lib/otelcol

  # A new volume belongs to root, and the Collector runs as 10001.
  queue-owner:
    image: busybox:1.37.0
    command: [chown, "10001:10001", /queue]
    volumes:
      - queue:/queue

  jaeger:
    image: jaegertracing/jaeger:2.20.0
    command: [--config, /etc/jaeger/jaeger.yaml]
    restart: unless-stopped
    ports:
      - 127.0.0.1:16686:16686
    volumes:
      - ../jaeger/jaeger.yaml:/etc/jaeger/jaeger.yaml:ro
      - traces:/tmp

  # Grafana with Tempo, Loki and Prometheus. The image provisions their data sources, with links from
  # an exemplar to its trace, and between a trace and its logs.
  lgtm:
    image: grafana/otel-lgtm:0.31.0
    restart: unless-stopped
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /otelhooks/dashboards/subscribers.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./prometheus.yaml:/otel-lgtm/prometheus.yaml:ro
      - ./alerts.yaml:/otelhooks/alerts.yaml:ro
      - ./dashboards:/otelhooks/dashboards:ro
      - ./provider.yaml:/otel-lgtm/grafana/conf/provisioning/dashboards/otelhooks.yaml:ro
      - data:/data

volumes:
  queue:
  traces:
  data:
