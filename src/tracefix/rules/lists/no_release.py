from collections.abc import Mapping

from tracefix.rules.advice import FORK_ADVICE
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators.releases import ReleaseNames


class NoRelease(BuiltInRule):
    """Every release fails on the folder, although each fault alone leaves one that would run it.

    For example, one kernel needs the opcodes of release 2.0, and another has a barrier on which
    only 2.0 aborts. Check with `--sim` to see what your release needs. If you run a fork that
    accepts more than its release, describe it under `fork` in the settings.
    """

    name = "no-release"
    example = """
        kernel-1.traceg: -binary version = 90     <- only 2.0 accepts this
        kernel-2.traceg: BAR.SYNC 0 0 128         <- only 2.0 aborts on this
    """
    repair = "Repair the folder for one release, with `--sim` and the flags that its errors need."
    policy = Policy.PROTECTED

    # It takes the findings of all other rules, so the checker asks for the problem at the end.

    @staticmethod
    def problem(rules_by_releases: Mapping[ReleaseNames, list[str]]) -> Problem:
        """Return the problem of a folder, given the rules for which each release fails on it."""
        reasons = "; ".join(
            f"{', '.join(releases)}: {', '.join(rules)}"
            for releases, rules in rules_by_releases.items()
        )
        return Problem(f"no release can run this folder ({reasons}). {FORK_ADVICE}")
