"""Telling whether a suggested repair would also change a kernel that does not need it.

`--salvage` and `--substitute` change every kernel that they can, unless `--only-errors` is given.
"""

from collections import Counter

from tracefix.checker.file_finding import FileFinding, Fix, errors
from tracefix.checker.repair_policy import is_salvageable
from tracefix.rules.advice import SALVAGE, SUBSTITUTE
from tracefix.simulators.releases import RELEASES


class Collateral:
    """What a folder's findings say about the kernels that those flags would reach."""

    def __init__(self, findings: list[FileFinding], kernels: int) -> None:
        faulty = errors(findings)
        needing = {finding.file for finding in faulty if is_salvageable(finding)}
        self._salvages_others = any(
            finding.responds_to_salvage and finding.file not in needing for finding in findings
        )
        subjects = {(finding.file, subject) for finding in faulty for subject in finding.subjects}
        self._files_by_subject = Counter(subject for _, subject in subjects)
        self._kernels = kernels

    def is_possible(self, fix: Fix) -> bool:
        """Return whether the command could change a kernel that has no error to justify it."""
        if SALVAGE in fix.flags and self._salvages_others:
            return True
        pairs = (flag.split()[1] for flag in fix.flags if flag.startswith(f"{SUBSTITUTE} "))
        return any(self._may_be_valid(pair.partition("=")[0], fix.release) for pair in pairs)

    def _may_be_valid(self, opcode: str, sim: str | None) -> bool:
        """Return whether some kernel could have the opcode, and yet no error about it."""
        releases = [RELEASES[sim]] if sim else RELEASES.values()
        return self._files_by_subject[opcode] < self._kernels and any(
            release.knows(opcode, version)
            for release in releases
            for version in release.binary_versions
        )
