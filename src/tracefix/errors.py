"""The one exception that the API raises."""


class TracefixError(Exception):
    """The command itself could not run. A problem in a trace is a finding, not an exception."""
