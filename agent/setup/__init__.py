"""What `woodward init` and `woodward sample` write."""
