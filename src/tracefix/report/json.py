"""JSON. Fields are added freely and never taken away; docs/api.md lists them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from tracefix.findings import SEVERITIES, Finding, Report
from tracefix.results import (
    Cleaned,
    Diagnosis,
    KernelStats,
    RecordedCommand,
    Result,
    RuleText,
    Stats,
    Undone,
)

SCHEMA = 1
_FINDING = (
    *("rule", "severity", "file", "line", "block", "warp", "count"),
    *("message", "fix", "simulator", "kernel", "folder"),
)
_CHANGE = (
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
_KERNEL = (
    *("file", "id", "name", "short_name", "kind", "grid", "block", "launches", "warps"),
    *("warp_instructions", "thread_instructions", "lane_use", "mix"),
)


def _fields(item: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names}


def _document(values: Mapping[str, Any], **arrays: Iterable[Any]) -> Iterator[str]:
    """One line for each item, so that 70,000 of them are never one string."""
    yield json.dumps({"schema": SCHEMA, **values})[:-1] + ","
    for number, (name, items) in enumerate(arrays.items(), 1):
        last = f' "{name}": ['
        for position, item in enumerate(items):
            yield last + ("," if position else "")
            last = "  " + json.dumps(item)
        yield last + ("]}" if number == len(arrays) else "],")


def _findings(findings: Iterable[Finding]) -> Iterator[dict[str, Any]]:
    return (_fields(finding, _FINDING) for finding in findings)


def _report_arrays(report: Report) -> dict[str, Iterable[Any]]:
    folders = (
        _fields(verdict, ("folder", "ok", "kernels", "sim", "settings"))
        | {f"{level}s": verdict.count(level) for level in SEVERITIES}
        for verdict in report.folders
    )
    return {"folders": folders, "notices": report.notices, "findings": _findings(report.findings)}


def render(report: Report) -> Iterator[str]:
    return _document({"ok": report.ok, "summary": report.summary}, **_report_arrays(report))


def render_result(result: Result) -> Iterator[str]:
    return _document(
        {"ok": result.ok, "dry_run": result.dry_run, "summary": result.report.summary},
        changes=(_fields(change, _CHANGE) for change in result.changes),
        written=result.written,
        **_report_arrays(result.report),
    )


def render_stats(stats: Stats, rows: list[KernelStats], rate: float | None) -> Iterator[str]:
    totals = {
        key: sum(getattr(kernel, key) for kernel in stats.kernels)
        for key in ("warps", "warp_instructions", "thread_instructions")
    }
    total = totals["thread_instructions"]
    kernels = (
        _fields(row, _KERNEL)
        | {
            "share": row.thread_instructions / (total or 1),
            "seconds": rate and row.thread_instructions / rate,
        }
        for row in rows
    )
    summary = {"kernels": len(stats.kernels), **totals, "seconds": rate and total / rate}
    values = {"summary": summary, "repeat": stats.repeat and asdict(stats.repeat)}
    return _document(
        values, kernels=kernels, notices=stats.notices, findings=_findings(stats.findings)
    )


def render_diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    values = _fields(diagnosis, ("trace_fault", "kernel", "failure", "explanation"))
    return _document(values, findings=_findings(diagnosis.findings))


def render_rules(rules: list[RuleText]) -> Iterator[str]:
    return _document({}, rules=map(asdict, rules))


def render_undone(undone: list[Undone], left: list[str], dry_run: bool) -> Iterator[str]:
    return _document({"dry_run": dry_run}, undone=map(asdict, undone), left=left)


def render_history(commands: list[RecordedCommand]) -> Iterator[str]:
    return _document({}, commands=map(asdict, commands))


def render_cleaned(cleaned: list[Cleaned], dry_run: bool) -> Iterator[str]:
    values = {"dry_run": dry_run, "bytes_freed": sum(each.bytes_freed for each in cleaned)}
    return _document(values, cleaned=map(asdict, cleaned))
