from tracefix.rules.base import Rule


class UnreadableFile(Rule):
    """A file or folder cannot be read.

    Permission is denied, the disk fails, a link leads nowhere, or a pipe or device stands in the
    file's place. What could not be read is never called clean, so this rule cannot be turned off.
    """

    name = "unreadable-file"
    repair = "`--drop-broken` takes it off the list."
