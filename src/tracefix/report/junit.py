"""The report of `check` as JUnit XML."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tracefix.display import plural, printable
from tracefix.findings import Finding, Report, Verdict
from tracefix.report.sentence import file_and_line, sentence


def render(report: Report) -> Iterator[str]:
    """Yield a test suite for each folder, with a test case for each file that has findings.

    The notices about the run are the output of the first case.
    """
    root = Element("testsuites", name="tracefix")
    for position, verdict in enumerate(report.folders):
        root.append(_suite(verdict, [] if position else report.notices))
    for key in ("tests", "failures", "errors"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield tostring(root, "us-ascii").decode()


def _suite(verdict: Verdict, notices: list[str]) -> Element:
    folder = printable(verdict.folder)
    by_file: dict[str, list[Finding]] = {}
    for finding in verdict.findings:
        by_file.setdefault(finding.file, []).append(finding)
    suite = Element("testsuite", name=folder)
    # A folder without findings still needs a test case that passes.
    name = f"read {plural(verdict.kernels, 'kernel')}"
    reading = SubElement(suite, "testcase", classname=folder, name=name)
    if notices:
        text = "\n".join(f"notice: {printable(notice)}" for notice in notices)
        SubElement(reading, "system-out").text = text
    for file, findings in by_file.items():
        case = SubElement(suite, "testcase", classname=folder, name=printable(file))
        failing = [finding for finding in findings if verdict.fails_on(finding)]
        if failing:
            failure = SubElement(
                case, "failure", type=failing[0].rule, message=printable(failing[0].message)
            )
            failure.text = "\n".join(map(_describe, failing))
        if others := [finding for finding in findings if not verdict.fails_on(finding)]:
            SubElement(case, "system-out").text = "\n".join(map(_describe, others))
    failures = len(suite.findall("testcase/failure"))
    suite.attrib |= {"tests": str(len(suite)), "failures": str(failures), "errors": "0"}
    return suite


def _describe(finding: Finding) -> str:
    position = file_and_line(finding.file, finding)
    return f"{position}: {finding.severity}: {finding.rule}: {sentence(finding)}"
