rule_files: [../../collector/grafana/alerts.yaml]

tests:
  - name: a slow subscriber, and not a quick one
    interval: 1m
    input_series:
      - { series: 'otelhooks_handler_duration_seconds_bucket{otelhooks_subscriber="slow", le="0.25"}', values: 0+8x30 }
      - { series: 'otelhooks_handler_duration_seconds_bucket{otelhooks_subscriber="slow", le="1"}', values: 0+10x30 }
      - { series: 'otelhooks_handler_duration_seconds_bucket{otelhooks_subscriber="slow", le="+Inf"}', values: 0+10x30 }
      - { series: 'otelhooks_handler_duration_seconds_bucket{otelhooks_subscriber="quick", le="0.25"}', values: 0+99x30 }
      - { series: 'otelhooks_handler_duration_seconds_bucket{otelhooks_subscriber="quick", le="1"}', values: 0+100x30 }
      - { series: 'otelhooks_handler_duration_seconds_bucket{otelhooks_subscriber="quick", le="+Inf"}', values: 0+100x30 }
    alert_rule_test:
      - { eval_time: 3m, alertname: SlowSubscriber, exp_alerts: [] }
      - eval_time: 20m
        alertname: SlowSubscriber
        exp_alerts:
          - exp_labels: { otelhooks_subscriber: slow, severity: warning }
            exp_annotations: { summary: slow takes over 250 ms in more than 5% of its calls }

  - name: jobs that fail now, and not ones that used to
    interval: 1m
    input_series:
      - { series: 'otelhooks_job_duration_seconds_count{otelhooks_job_name="now", otelhooks_job_status="failed"}', values: 0+1x30 }
      - { series: 'otelhooks_job_duration_seconds_count{otelhooks_job_name="now", otelhooks_job_status="completed"}', values: 0+2x30 }
      - { series: 'otelhooks_job_duration_seconds_count{otelhooks_job_name="once", otelhooks_job_status="failed"}', values: 500+0x30 }
      - { series: 'otelhooks_job_duration_seconds_count{otelhooks_job_name="once", otelhooks_job_status="completed"}', values: 0+2x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: FailingJobs
        exp_alerts:
          - exp_labels: { otelhooks_job_name: now, severity: warning }
            exp_annotations: { summary: More than a fifth of now jobs fail }

  - name: a drop that was exported only once, and not what the sampler left out
    interval: 1m
    input_series:
      - { series: 'otelhooks_dropped_total{otelhooks_dropped_item="span", otelhooks_dropped_reason="queue_full"}', values: _ _ 7 }
      - { series: 'otelhooks_dropped_total{otelhooks_dropped_item="event", otelhooks_dropped_reason="unsampled"}', values: 0+5x30 }
    alert_rule_test:
      - eval_time: 8m
        alertname: DroppedTelemetry
        exp_alerts:
          - exp_labels: { otelhooks_dropped_item: span, otelhooks_dropped_reason: queue_full, severity: warning }
            exp_annotations: { summary: "Dropped: span, queue_full" }
      - { eval_time: 20m, alertname: DroppedTelemetry, exp_alerts: [] }
