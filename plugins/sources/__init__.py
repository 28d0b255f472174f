"""Built-in sources. Each is loaded on demand, through its entry point."""
