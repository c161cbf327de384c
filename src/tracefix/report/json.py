"""Each command's result as JSON. Fields may be added but never removed; docs/api.md lists them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from tracefix.findings import SEVERITIES, Finding, Report, distinct_findings
from tracefix.report.kernel_fields import KERNEL_FIELDS
from tracefix.report.speed import Speed
from tracefix.results import (
    Cleaned,
    Diagnosis,
    Estimate,
    KernelStats,
    RecordedCommand,
    Result,
    RuleText,
    Smoke,
    Stats,
    Undone,
)

SCHEMA = 1
_FINDING_FIELDS = (
    "rule",
    "severity",
    "file",
    "line",
    "block",
    "warp",
    "count",
    "message",
    "fix",
    "simulator",
    "kernel",
    "folder",
)
_DIAGNOSIS_FIELDS = (
    "trace_fault",
    "kernel",
    "failure",
    "explanation",
    "cause",
    "summary",
    "complete",
    "kernels_listed",
    "kernels_simulated",
)
_CHANGE_FIELDS = (
    "rule",
    "file",
    "what",
    "count",
    "removed",
    "invented",
    "stores",
    "share",
    "accuracy",
    "folder",
)
_SMOKE_FIELDS = ("cause", "kernel", "block", "line", "failure", "instruction", "explanation")
_FOLDER_FIELDS = ("folder", "ok", "kernels", "sim", "settings", "runs_on", "blocked_by")


def _fields(item: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names}


def _document(values: Mapping[str, Any], **arrays: Iterable[Any]) -> Iterator[str]:
    """Yield the lines of one JSON object that has `values` and then one or more `arrays`.

    Each item of an array is encoded as a line of its own, so that a report on 70,000 kernels is
    never held in memory as one string.
    """
    # The json module cannot leave an object open, so its closing brace is removed here. It is
    # written again after the last array.
    yield json.dumps({"schema": SCHEMA, **values}).removesuffix("}") + ","
    last_name = list(arrays)[-1]
    for name, items in arrays.items():
        # Each line is held back until it is known whether a comma or a bracket must follow it.
        line, separator = f' "{name}": [', ""
        for item in items:
            yield line + separator
            line, separator = "  " + json.dumps(item), ","
        yield line + ("]}" if name == last_name else "],")


def _findings(findings: Iterable[Finding]) -> Iterator[dict[str, Any]]:
    return (_fields(finding, _FINDING_FIELDS) for finding in findings)


def _report_arrays(report: Report) -> dict[str, Iterable[Any]]:
    folders = (
        _fields(verdict, _FOLDER_FIELDS)
        | {f"{severity}s": verdict.count(severity) for severity in SEVERITIES}
        for verdict in report.folders
    )
    return {"folders": folders, "notices": report.notices, "findings": _findings(report.findings)}


def render(report: Report) -> Iterator[str]:
    """Return the lines of the document for `check`."""
    return _document({"ok": report.ok, "summary": report.summary}, **_report_arrays(report))


def render_result(result: Result) -> Iterator[str]:
    """Return the lines of the document for `repair`, `process`, `select` or `convert`."""
    values = {"ok": result.ok, "dry_run": result.dry_run, "summary": result.report.summary}
    totals = {"sample": result.sample, "conversion": result.conversion}
    return _document(
        values | {name: asdict(total) for name, total in totals.items() if total},
        changes=(_fields(change, _CHANGE_FIELDS) for change in result.changes),
        written=result.written,
        **_report_arrays(result.report),
    )


def render_stats(stats: Stats, rows: list[KernelStats], speed: Speed | None) -> Iterator[str]:
    """Return the lines of the document for `stats`.

    `rows` are the kernels to list. Without `speed`, each `seconds` is null.
    """
    totals = {
        key: sum(getattr(kernel, key) for kernel in stats.kernels)
        for key in ("warps", "warp_instructions", "thread_instructions")
    }
    total = totals["thread_instructions"]
    kernels = (
        _fields(row, (*KERNEL_FIELDS, "mix", "polling"))
        | {
            "share": row.thread_instructions / (total or 1),
            "seconds": speed.seconds([row]) if speed else None,
        }
        for row in rows
    )
    seconds = speed.seconds(stats.kernels) if speed else None
    summary = {"kernels": len(stats.kernels), **totals, "seconds": seconds}
    values = {"summary": summary, "repeat": asdict(stats.repeat) if stats.repeat else None}
    return _document(
        values, kernels=kernels, notices=stats.notices, findings=_findings(stats.findings)
    )


def render_estimate(estimate: Estimate) -> list[str]:
    """Return the lines of the document for `estimate`."""
    return json.dumps({"schema": SCHEMA, **asdict(estimate)}, indent=1).splitlines()


def render_diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    """Return the lines of the document for `diagnose`."""
    lists = {"findings": _findings(diagnosis.findings)}
    if diagnosis.runs:
        lists["runs"] = (
            _fields(run, ("log", *_DIAGNOSIS_FIELDS)) | {"findings": list(_findings(run.findings))}
            for run in diagnosis.runs
        )
    return _document(_fields(diagnosis, _DIAGNOSIS_FIELDS), **lists)


def render_smoke(smoke: Smoke) -> Iterator[str]:
    """Return the lines of the document for `smoke`. Its top has the first part's failure."""
    first = _fields(smoke.parts[0], _SMOKE_FIELDS)
    if not smoke.ok and smoke.parts[0].status == "passed":
        first["cause"] = "unknown"  # The sample leaves something out, as a notice says.
    parts = (
        _fields(part, ("kind", "status", "file", *_SMOKE_FIELDS, "reproducer"))
        for part in smoke.parts
    )
    return _document(
        _fields(smoke, ("ok", "status", "kernels")) | first,
        parts=parts,
        notices=smoke.notices,
        findings=_findings(distinct_findings(part.findings for part in smoke.parts)),
    )


def render_rules(rules: list[RuleText]) -> Iterator[str]:
    """Return the lines of the document for `rules`."""
    return _document({}, rules=map(asdict, rules))


def render_undone(undone: list[Undone], left: list[str], dry_run: bool) -> Iterator[str]:
    """Return the lines of the document for `undo`. `left` has the folders that it skipped."""
    return _document({"dry_run": dry_run}, undone=map(asdict, undone), left=left)


def render_history(commands: list[RecordedCommand]) -> Iterator[str]:
    """Return the lines of the document for `undo --list`."""
    return _document({}, commands=map(asdict, commands))


def render_cleaned(cleaned: list[Cleaned], dry_run: bool) -> Iterator[str]:
    """Return the lines of the document for `clean`."""
    values = {"dry_run": dry_run, "bytes_freed": sum(folder.bytes_freed for folder in cleaned)}
    return _document(values, cleaned=map(asdict, cleaned))
