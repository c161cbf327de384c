from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy


class PluginError(BuiltInRule):
    """A plug-in's rule raised an exception, or returned an invalid result.

    What the rule would have found is unknown, so the folder is not reported as ok. No setting can
    turn this rule off or lower its severity.
    """

    name = "plugin-error"
    example = """
        def check_warp(self, warp, kernel):
            yield "idle warp"                     <- not a Problem
    """
    policy = Policy.MANDATORY
