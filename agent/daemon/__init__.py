"""The running agent: scheduling, sharing work, signals, systemd and its own health."""
