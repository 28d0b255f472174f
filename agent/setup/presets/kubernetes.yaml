# Kubernetes pods, from cAdvisor and kube-state-metrics. No series is named after a pod, so a rollout keeps its model.
kubernetes:
  source:
    type: prometheus_query
    url: ${PROMETHEUS_URL}
    step: 1m
    backfill: 15d
    queries:
      cpu: sum by (namespace, container) (rate(container_cpu_usage_seconds_total{container!~"|POD"}[5m]))
      cpu_throttled_percent: >-
        100 * sum by (namespace, container) (rate(container_cpu_cfs_throttled_periods_total{container!~"|POD"}[5m]))
        / sum by (namespace, container) (rate(container_cpu_cfs_periods_total[5m]))
      memory_used_bytes: max by (namespace, container) (container_memory_working_set_bytes{container!~"|POD"})
      restarts_in_30m: max by (namespace, container) (increase(kube_pod_container_status_restarts_total[30m]))
      pending_pods: sum by (namespace) (kube_pod_status_phase{phase=~"Pending|Unknown"})
      unavailable_replicas_percent: >-
        100 * max by (namespace, deployment) (1 - kube_deployment_status_replicas_available
        / (kube_deployment_spec_replicas > 0) or 0 * last_over_time(kube_deployment_spec_replicas[10m]))
  alert_by: [namespace]
  absent_after: never
  warn_ahead: never
  severity: warning
  min_duration: 10m
  rules:
    - {match: cpu, unit: cores, direction: up, min_change: 0.25}
    - {match: cpu_throttled_percent, direction: up, min_change: 25}
    - {match: memory_used_bytes, direction: up, min_change: 25%}
    - {match: restarts_in_30m, above: 2.5, min_duration: 0, detect: false}
    - {match: pending_pods, above: 0, detect: false}
    - {match: unavailable_replicas_percent, above: {warning: 0, critical: 99}, detect: false}
