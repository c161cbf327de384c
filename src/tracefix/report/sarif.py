"""The report of `check` as SARIF 2.1.0, for code scanning."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tracefix import __version__
from tracefix.display import printable
from tracefix.findings import Finding, Report
from tracefix.report.sentence import sentence


def render(report: Report) -> Iterator[str]:
    """Yield the SARIF log as one line."""
    rules = [
        {"id": name, "shortDescription": {"text": summary}}
        for name, summary in report.rules.items()
    ]
    run = {
        "tool": {"driver": {"name": "tracefix", "version": __version__, "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": True,
                "toolExecutionNotifications": [
                    {"message": {"text": _escape_message(printable(notice))}}
                    for notice in report.notices
                ],
            }
        ],
        "results": [_result(finding) for finding in report.findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    yield json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _result(finding: Finding) -> dict[str, Any]:
    path = finding.path
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    location: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if finding.line:
        location["region"] = {"startLine": finding.line}
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _escape_message(sentence(finding))},
        "locations": [{"physicalLocation": location}],
        "occurrenceCount": max(finding.count, 1),
    }


def _escape_message(text: str) -> str:
    """Escape brackets and braces, which SARIF would read as links and placeholders."""
    return re.sub(r"[\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")
