rule_files: [/otelhooks/alerts.yaml]

otlp:
  promote_resource_attributes: [service.name]

storage:
  tsdb:
    # So that what the Collector has queued during an outage is still taken.
    out_of_order_time_window: 24h
