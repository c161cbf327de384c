"""The one exception that the API raises."""


class TracefixError(Exception):
    """A command could not run, or `open_kernel` met damage.

    For a command, a problem in a trace is a finding, not an exception.
    """
