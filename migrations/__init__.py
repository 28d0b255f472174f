"""Alembic scripts for the store."""
