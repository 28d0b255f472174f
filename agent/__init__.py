"""The agent: sources in, forests, incidents out."""
