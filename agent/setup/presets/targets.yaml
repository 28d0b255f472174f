# Every target that Prometheus scrapes. This tells of a dead exporter, so the other presets need not.
targets:
  source:
    type: prometheus_query
    url: ${PROMETHEUS_URL}
    step: 1m
    backfill: 10m
    queries:
      # A target that is taken out of Prometheus ends as 1, which closes its incident.
      up: min by (job, instance) (up) or min by (job, instance) (last_over_time(up[10m])) ^ 0
  alert_by: [job]
  absent_after: never
  rules:
    - {match: up, below: 1, min_duration: 2m, detect: false, warn_ahead: never}
