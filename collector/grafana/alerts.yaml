# `increase()` misses a series' first value, which is where a first failure or drop shows. So each of these
# takes the highest value in its window, less the value before the window if there was one.
groups:
  - name: otelhooks
    rules:
      - record: otelhooks:handler_duration_bucket:new10m
        expr: >
          sum by (service_name, otelhooks_subscriber, le) (
            max_over_time(otelhooks_handler_duration_seconds_bucket[10m])
              - otelhooks_handler_duration_seconds_bucket offset 10m
            or max_over_time(otelhooks_handler_duration_seconds_bucket[10m])
          )
      - record: otelhooks:jobs:new10m
        expr: >
          sum by (service_name, otelhooks_job_name, otelhooks_job_status) (
            max_over_time(otelhooks_job_duration_seconds_count[10m])
              - otelhooks_job_duration_seconds_count offset 10m
            or max_over_time(otelhooks_job_duration_seconds_count[10m])
          )
      - record: otelhooks:dropped:new10m
        expr: >
          sum by (service_name, otelhooks_dropped_item, otelhooks_dropped_reason) (
            max_over_time(otelhooks_dropped_total[10m]) - otelhooks_dropped_total offset 10m
            or max_over_time(otelhooks_dropped_total[10m])
          )

      - alert: SlowSubscriber
        expr: histogram_quantile(0.95, otelhooks:handler_duration_bucket:new10m) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.otelhooks_subscriber }} takes over 250 ms in more than 5% of its calls"
      - alert: FailingJobs
        expr: >
          sum without (otelhooks_job_status) (otelhooks:jobs:new10m{otelhooks_job_status="failed"})
            / sum without (otelhooks_job_status) (otelhooks:jobs:new10m) > 0.2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "More than a fifth of {{ $labels.otelhooks_job_name }} jobs fail"
      - alert: DroppedTelemetry
        expr: otelhooks:dropped:new10m{otelhooks_dropped_reason!="unsampled"} > 0
        labels: { severity: warning }
        annotations:
          summary: "Dropped: {{ $labels.otelhooks_dropped_item }}, {{ $labels.otelhooks_dropped_reason }}"
