"""Writing a mutant to a folder, so that it can be examined, run again or used by another tool."""

import difflib
import json

_MAX_DIFF_LINES = 20


def save(mutant, release, verdict, folder):
    """Write a mutant as a trace folder, with what was changed and what each side said.

    `report.txt` is for people and `mutant.json` for programs. `original/` has the unchanged sample.
    """
    mutant.sample.write(folder)
    mutant.original.write(folder / "original")
    description = {
        "name": mutant.name,
        "kind": mutant.kind,
        "file": mutant.file,
        "diff": _diff(mutant)[:_MAX_DIFF_LINES],
        "release": release,
        "outcome": verdict.outcome.name.lower(),
        "simulator": verdict.simulator,
        "findings": verdict.findings,
    }
    (folder / "mutant.json").write_text(json.dumps(description, indent=2) + "\n")
    report = [
        f"{mutant.kind}, in {mutant.file}",
        *description["diff"],
        f"simulator: {verdict.simulator}",
        *(f"check: {finding}" for finding in verdict.findings or ["no findings"]),
    ]
    (folder / "report.txt").write_text("\n".join(report) + "\n", errors="backslashreplace")


def _diff(mutant):
    """Return the changed lines as a unified diff, with line ends and odd bytes escaped."""
    before, after = (
        [repr(line)[2:-1] for line in sample.text(mutant.file).splitlines(keepends=True)]
        for sample in (mutant.original, mutant.sample)
    )
    return list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
