"""The report of `check` as SARIF 2.1.0, for code scanning."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tracefix import __version__
from tracefix.display import printable
from tracefix.findings import Finding, Report
from tracefix.report.sentence import sentence
from tracefix.results import RuleText


def render(report: Report, texts: Iterable[RuleText] = ()) -> Iterator[str]:
    """Yield the SARIF log as one line. `texts` give the rules their help."""
    by_name = {text.name: text for text in texts}
    rules = [_rule(name, summary, by_name.get(name)) for name, summary in report.rules.items()]
    # Every result becomes an alert, and a note is no reason for one.
    alerts = (finding for finding in report.findings if finding.severity != "note")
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
        "results": list(map(_result, alerts)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    yield json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _rule(name: str, summary: str, text: RuleText | None) -> dict[str, Any]:
    paragraphs = [summary, text.explanation, f"Repair: {text.repair}"] if text else [summary]
    return {
        "id": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": "\n\n".join(filter(None, paragraphs))},
    }


def _result(finding: Finding) -> dict[str, Any]:
    path = finding.path
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    # Code scanning needs a region, even for a finding about a whole file.
    line = finding.line or 1
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": line, "endLine": line}}
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _escape_message(sentence(finding))},
        "locations": [{"physicalLocation": location}],
        "occurrenceCount": max(finding.count, 1),
        "partialFingerprints": {"primaryLocationLineHash": _fingerprint(finding)},
    }


def _fingerprint(finding: Finding) -> str:
    """Return an alert's identity, which outlasts a change of line, wording or checkout folder."""
    path = os.fsencode(os.path.relpath(finding.path))
    return hashlib.sha256(b"%b\0%b" % (finding.rule.encode(), path)).hexdigest()[:32]


def _escape_message(text: str) -> str:
    """Escape brackets and braces, which SARIF would read as links and placeholders."""
    return re.sub(r"[\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")
