"""Incidents, and how they become alerts: routing, silences, grouping and delivery."""
