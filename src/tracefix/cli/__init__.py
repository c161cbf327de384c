"""The command line: click and rich, thin over `commands/`."""
