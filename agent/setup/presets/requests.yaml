# The rate, errors and latency of HTTP requests. If one job holds several services, add their label to each `by`.
requests:
  source:
    type: prometheus_query
    url: ${PROMETHEUS_URL}
    step: 1m
    backfill: 15d
    queries:
      requests: >-
        sum by (namespace, job, service) (rate(http_requests_total[5m]))
      errors_percent: >-   # of at least 30 requests, so that one failure in a quiet hour is not 100%
        100 * sum by (namespace, job, service) (rate(http_requests_total{code=~"5.."}[5m])
        or 0 * rate(http_requests_total{code!=""}[5m]))
        / clamp_min(sum by (namespace, job, service) (rate(http_requests_total[5m])), 0.1)
      latency_p95_seconds: >-
        histogram_quantile(0.95, sum by (namespace, job, service, le) (rate(http_request_duration_seconds_bucket[5m])))
  alert_by: [job]
  warn_ahead: never
  min_duration: 2m
  rules:
    - {match: requests, unit: requests/s, min_change: 20%}
    - {match: errors_percent, direction: up, min_change: 1, above: 50, absent_after: never}
    - {match: latency_p95_seconds, direction: up, min_change: 50%, absent_after: never}
