# PostgreSQL, from postgres_exporter.
postgresql:
  source:
    type: prometheus_query
    url: ${PROMETHEUS_URL}
    step: 1m
    backfill: 15d
    queries:
      pg_up: min by (instance) (pg_up)
      connections_used_percent: >-
        100 * sum by (instance) (pg_stat_database_numbackends) / max by (instance) (pg_settings_max_connections)
      commits: sum by (instance) (rate(pg_stat_database_xact_commit[5m]))
      rollbacks: sum by (instance) (rate(pg_stat_database_xact_rollback[5m]))
      deadlocks_in_5m: sum by (instance) (increase(pg_stat_database_deadlocks[5m]))
      blocks_read: sum by (instance) (rate(pg_stat_database_blks_read[5m]))
      longest_transaction_seconds: max by (instance) (pg_stat_activity_max_tx_duration)
      replication_lag_seconds: max by (instance) (pg_replication_lag_seconds)
  alert_by: [instance]
  absent_after: never
  warn_ahead: never
  min_duration: 2m
  rules:
    - {match: pg_up, below: 1, detect: false}
    - {match: connections_used_percent, direction: up, min_change: 10, above: {warning: 80, critical: 95}}
    - {match: commits, unit: transactions/s, min_change: 20%}
    - {match: rollbacks, unit: transactions/s, direction: up, min_change: 1, severity: warning}
    - {match: deadlocks_in_5m, direction: up, min_change: 3, severity: warning}
    - {match: blocks_read, unit: blocks/s, direction: up, min_change: 1000, severity: warning}
    - {match: longest_transaction_seconds, direction: up, min_change: 300, severity: warning}
    - {match: replication_lag_seconds, direction: up, min_change: 30, above: {warning: 300}}
