"""Readings and log lines become regular series."""
