"""Built-in notifiers. Each is loaded on demand, through its entry point."""
