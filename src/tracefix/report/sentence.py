"""A finding on one line, for the formats that CI systems read."""

from tracefix.display import printable, shell_word
from tracefix.findings import Finding


def sentence(finding: Finding) -> str:
    place = [f"in {finding.kernel}"] if finding.kernel else []
    place += [f"block {','.join(map(str, finding.block))}"] if finding.block else []
    place += [f"warp {finding.warp}"] if finding.warp is not None else []
    place += [f"{finding.count:,} times in this file"] if finding.count > 1 else []
    parts = [finding.message + (f" ({', '.join(place)})" if place else "")]
    parts += [f"Simulator {finding.simulator}"] if finding.simulator else []
    parts += [f"Cure: {finding.fix} {shell_word(finding.folder)}"] if finding.fix else []
    return printable(". ".join(parts))
