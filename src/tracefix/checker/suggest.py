"""The command that is suggested for a finding."""

from tracefix.checker.repair_policy import CRASH_RULES, REGROUPED_FOR, crash_tail
from tracefix.config.settings import Settings
from tracefix.findings import Finding
from tracefix.rules._shared import DROP_BROKEN
from tracefix.trace import names
from tracefix.trace.folder import Folder


def never_drop_all(findings: list[Finding], kernels: int) -> None:
    """That would leave nothing to simulate. `missing-kernel` sees to its own cure."""
    read = (each for each in findings if each.rule != "missing-kernel")
    dropping = [each for each in read if DROP_BROKEN in (each.fix or "")]
    if len({each.file for each in dropping}) >= kernels:
        for finding in dropping:
            finding.fix = None


def point_to_plain_repair(folder: Folder, findings: list[Finding], settings: Settings) -> None:
    """A rule sees one file, and cannot know that it ends the list or that its raw file is there."""
    crashed = {names.stem(each.file): {each.rule} for each in findings if each.rule in CRASH_RULES}
    tail: set[str] = set()
    for listing in folder.lists if crashed else ():
        entries = listing.entries if listing.kernels else folder.launches_after(listing)
        stems = [names.stem(entry.name) for entry in entries if entry.kind == "kernel"]
        tail.update(crash_tail(stems, lambda stem: crashed.get(stem, set())))
    sim = settings.rule_config.target.sim
    for finding in findings:
        leaves = finding.rule in CRASH_RULES and names.stem(finding.file) in tail
        regrouped = finding.rule in REGROUPED_FOR and folder.raw_file(finding.file) not in (
            None,
            finding.file,
        )
        if leaves or (regrouped and finding.severity == "error"):
            finding.fix = "tracefix repair" + (f" --sim {sim}" if sim else "")
