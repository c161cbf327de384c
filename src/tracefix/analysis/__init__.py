"""The workflows of `stats` and `show`: describing what a trace contains."""
