"""One function for each command. It checks its arguments and calls a workflow."""
