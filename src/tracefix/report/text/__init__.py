"""The reports for a terminal, one file for each kind of result."""
