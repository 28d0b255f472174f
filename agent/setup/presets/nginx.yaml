# nginx, from nginx-prometheus-exporter. It knows no statuses or latencies; a `logs` monitor on the access log does.
nginx:
  source:
    type: prometheus_query
    url: ${PROMETHEUS_URL}
    step: 1m
    backfill: 15d
    queries:
      nginx_up: min by (instance) (nginx_up)
      requests: sum by (instance) (rate(nginx_http_requests_total[5m]))
      active_connections: sum by (instance) (nginx_connections_active)
      dropped_connections: sum by (instance) (rate(nginx_connections_accepted[5m]) - rate(nginx_connections_handled[5m]))
  alert_by: [instance]
  absent_after: never
  warn_ahead: never
  min_duration: 2m
  rules:
    - {match: nginx_up, below: 1, detect: false}
    - {match: requests, unit: requests/s, min_change: 20%}
    - {match: active_connections, direction: up, min_change: 20, severity: warning}
    - {match: dropped_connections, unit: connections/s, above: {warning: 0.1}, detect: false}
