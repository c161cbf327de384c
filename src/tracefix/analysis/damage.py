"""Finding what keeps a reader from getting all of a kernel's instructions, exactly as traced."""

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.tally import ProblemCounts
from tracefix.config.rule_config import RuleConfig
from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.policy import Policy
from tracefix.rules.registry import names_with
from tracefix.trace.kernel import Kernel
from tracefix.trace.trace_file import TraceFile

_RULES = frozenset(names_with(Policy.AFFECTS_READER | Policy.SUGGESTS_LOST_LINES))
_STRUCTURAL_RULES = frozenset(names_with(Policy.STRUCTURAL))
_RULE_CONFIG = RuleConfig(selected=_RULES)


class _ReaderProblems(ProblemCounts):
    """Counts only the problems that affect a reader, so that no other one can hide them."""

    def add(self, rule: str, problem: Problem) -> None:
        # What a plain repair only spells differently, such as the core columns, is read as it is.
        if rule in _RULES and (problem.fix != REPAIR or rule in _STRUCTURAL_RULES):
            super().add(rule, problem)


def find_damage(file: TraceFile, check_warps: bool) -> list[FileFinding]:
    """Return the findings that affect a reader, the most severe first.

    `check_warps` costs a pass over a grouped kernel. It is needless after a complete scan in which
    no warp showed a sign of lost lines.
    """
    engine, counts = engine_for(_RULE_CONFIG), _ReaderProblems()
    if isinstance(file, Kernel) and check_warps:
        engine.check_warps(file, file.warps(every=False), counts)
    findings = [finding for finding in engine.finalize(file, counts) if finding.is_reported]
    if findings and isinstance(file, Kernel) and file.agrees_with_row():
        return [finding for finding in findings if not finding.has(Policy.SUGGESTS_LOST_LINES)]
    return findings


def why_unreadable(file: TraceFile) -> FileFinding:
    """Return the first error of a file whose header is unusable."""
    return errors(engine_for(_RULE_CONFIG).check(file))[0]
