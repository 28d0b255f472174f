"""The `woodward` command."""
