from tracefix.rules.advice import DROP_BROKEN, DROP_BROKEN_TEXT
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators.symptoms import MISSING_FILE, Cause


class UnreadableFile(BuiltInRule):
    """A file or folder cannot be read.

    Permission is denied, the disk fails, a link is broken, or the name belongs to a pipe or a
    device. What could not be read is never reported as ok, so no setting can turn this rule off.
    """

    name = "unreadable-file"
    example = """
        kernel-1.traceg -> /scratch/purged/kernel-1.traceg
    """
    repair = DROP_BROKEN_TEXT
    causes = (Cause("unreadable", *MISSING_FILE),)
    policy = Policy.MANDATORY | Policy.BLOCKS_LISTING

    # No hook can be called without a file, so whoever fails to open one asks for the problem.

    @staticmethod
    def kernel_problem(error: OSError) -> Problem:
        """Return the problem of a kernel that could not be read."""
        message = f"the file cannot be read: {error.strerror}"
        return Problem(message, fix=DROP_BROKEN, cause="unreadable")
