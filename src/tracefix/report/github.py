"""GitHub Actions workflow commands, which show as annotations."""

from collections.abc import Iterator

from tracefix.display import printable
from tracefix.findings import Report
from tracefix.report.sentence import sentence

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def render(report: Report) -> Iterator[str]:
    for finding in report.findings:
        properties = {"file": finding.path, "line": finding.line, "title": finding.rule}
        listed = ",".join(
            f"{key}={_property(str(value))}" for key, value in properties.items() if value
        )
        yield f"::{_LEVELS[finding.severity]} {listed}::{_data(sentence(finding))}"
    for notice in report.notices:
        yield f"::warning title=tracefix::{_data(notice)}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
