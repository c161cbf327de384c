"""The one exception that the API raises."""


class TracefixError(Exception):
    """The command itself could not run. Faults in traces are findings, not exceptions."""
