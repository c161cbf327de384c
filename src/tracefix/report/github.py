"""The report of `check` as GitHub Actions workflow commands, which show as annotations."""

from collections.abc import Iterator

from tracefix.display import printable
from tracefix.findings import Report
from tracefix.report.sentence import sentence

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def render(report: Report) -> Iterator[str]:
    """Yield one workflow command for each finding and for each notice."""
    for finding in report.findings:
        properties = {"file": finding.path, "line": finding.line, "title": finding.rule}
        property_list = ",".join(
            f"{key}={_escape_property(str(value))}" for key, value in properties.items() if value
        )
        yield f"::{_LEVELS[finding.severity]} {property_list}::{_escape_data(sentence(finding))}"
    for notice in report.notices:
        yield f"::warning title=tracefix::{_escape_data(notice)}"


def _escape_data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")
