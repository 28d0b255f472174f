# Suggested alerts on Woodward's own /metrics. They assume the scrape job is named "woodward".
groups:
  - name: woodward
    rules:
      - alert: WoodwardDown
        expr: up{job="woodward"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Woodward on {{ $labels.instance }} does not answer"}
      - alert: WoodwardStoreDown
        expr: woodward_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Woodward cannot use its store, so it sends no alerts"}
      - alert: WoodwardMonitorFailing
        expr: woodward_monitor_up == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Polls of {{ $labels.monitor }} fail; see `woodward status`"}
      - alert: WoodwardAlertsStuck
        expr: max by (notifier) (woodward_unsent_alerts{state="pending"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "Alerts for {{ $labels.notifier }} are not getting through"}
      - alert: WoodwardAlertsUndeliverable
        expr: max by (notifier) (woodward_unsent_alerts{state="failed"}) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.notifier }} refused alerts; see `woodward alerts --unsent`"}
      - alert: WoodwardSeriesRefused
        expr: increase(woodward_refused_readings_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.monitor }} is at max_series"}
