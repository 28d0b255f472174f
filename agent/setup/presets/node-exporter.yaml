# Machines, from node-exporter. Only a full disk or full memory is critical.
node-exporter:
  source:
    type: prometheus_query
    url: ${PROMETHEUS_URL}
    step: 1m
    backfill: 15d
    queries:
      cpu_used_percent: 100 - 100 * avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m]))
      cpu_iowait_percent: 100 * avg by (instance) (rate(node_cpu_seconds_total{mode="iowait"}[5m]))
      load_5m: max by (instance) (node_load5)
      memory_used_percent: 100 * max by (instance) (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)
      disk_used_percent: >-
        100 * max by (instance, mountpoint) (1 - node_filesystem_avail_bytes / node_filesystem_size_bytes
        {fstype!~"tmpfs|ramfs|overlay|squashfs|erofs|iso9660|nsfs|fuse[.].*"} unless node_filesystem_readonly == 1)
      inodes_used_percent: >-
        100 * max by (instance, mountpoint) (1 - node_filesystem_files_free / node_filesystem_files
        {fstype=~"ext.|xfs"} unless node_filesystem_readonly == 1)
      disk_busy_percent: 100 * max by (instance) (rate(node_disk_io_time_seconds_total[5m]))
      network_received: sum by (instance) (rate(node_network_receive_bytes_total{device=~"(en|eth|wl|ib).*"}[5m]))
      network_sent: sum by (instance) (rate(node_network_transmit_bytes_total{device=~"(en|eth|wl|ib).*"}[5m]))
  alert_by: [instance]
  absent_after: never
  severity: warning
  min_duration: 5m
  rules:
    - {match: cpu_used_percent, direction: up, min_change: 15}
    - {match: cpu_iowait_percent, direction: up, min_change: 10}
    - {match: load_5m, direction: up, min_change: 1}
    - {match: memory_used_percent, direction: up, min_change: 10, above: {warning: 95, critical: 98}}
    - {match: disk_used_percent, direction: up, min_change: 5, above: {warning: 90, critical: 97}}
    - {match: inodes_used_percent, detect: false, above: {warning: 90, critical: 97}}
    - {match: disk_busy_percent, direction: up, min_change: 25}
    - {match: network_received, unit: bytes/s, min_change: 100000}
    - {match: network_sent, unit: bytes/s, min_change: 100000}
