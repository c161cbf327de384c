from tracefix.rules.base import Rule


class PluginError(Rule):
    """A plug-in's rule raised an exception, or gave an invalid result.

    What it would have found is unknown, so the folder is not called clean. This rule cannot be
    turned off or lowered.
    """

    name = "plugin-error"
