"""A finding on one line, for the formats that CI systems read."""

from tracefix.display import printable, shell_word
from tracefix.findings import Finding


def sentence(finding: Finding) -> str:
    """Return the finding's message, its place, its effect on the simulator and its fix."""
    details = []
    if finding.kernel:
        details.append(f"in {finding.kernel}")
    details += block_and_warp(finding)
    if finding.count > 1:
        details.append(f"{finding.count:,} times in this file")
    parts = [f"{finding.message} ({', '.join(details)})" if details else finding.message]
    if finding.simulator:
        parts.append(f"Simulator {finding.simulator}")
    if finding.fix:
        parts.append(f"Fix: {finding.fix} {shell_word(finding.folder)}")
    elif finding.severity == "error":
        parts.append(f"Fix: {without_repair(finding)}")
    return printable(". ".join(parts))


def without_repair(error: Finding) -> str:
    """Return what stands in place of the command, for an error that no command fixes."""
    if error.config_fault:
        return "change the GPU configuration"
    return "no repair exists for this error"


def file_and_line(path: str, finding: Finding) -> str:
    """Return `path:line`, or only the path if the finding has no line."""
    return f"{printable(path)}:{finding.line}" if finding.line else printable(path)


def block_and_warp(finding: Finding) -> list[str]:
    """Return "block 0,0,0" and "warp 3", or as much of that as the finding has."""
    parts = []
    if finding.block:
        parts.append(f"block {','.join(map(str, finding.block))}")
    if finding.warp is not None:
        parts.append(f"warp {finding.warp}")
    return parts
