"""The fields that the reports print as they are, without parsing them."""

import json

import click

from tracefix.findings import Finding
from tracefix.report.json import render_rules
from tracefix.report.text.findings import no_excerpt, render_findings
from tracefix.report.text.rules import render_one
from tracefix.results import RuleText

LONG_LINE = "0010 ffffffff 0 EXIT 0 0" + "  0x7f00" * 20


def rule_with(example):
    return RuleText("a-rule", "damage", "A summary.", "", "Nothing.", [], example)


def test_each_symptom_has_its_own_line():
    symptoms = ("1.2: Assertion `a | b' failed", "1.3: hangs")
    finding = Finding(
        rule="a-rule",
        severity="error",
        file="kernel-1.traceg",
        message="it is wrong",
        fix="tracefix repair",
        simulator=" | ".join(symptoms),
        folder="traces",
        symptoms=symptoms,
    )
    lines = list(map(click.unstyle, render_findings([finding], no_excerpt, 80)))
    assert lines[2:] == [
        "  problem:   it is wrong",
        "  simulator: 1.2: Assertion `a | b' failed",
        "             1.3: hangs",
        "  fix:       tracefix repair traces",
        "",
    ]


def test_an_example_is_indented_and_not_wrapped():
    lines = list(render_one(rule_with(f"insts = 2\n\n  {LONG_LINE}\n"), 40))
    start = lines.index("Example:") + 1
    assert lines[start : start + 4] == ["    insts = 2", "", f"      {LONG_LINE}", ""]


def test_an_example_cannot_send_control_codes():
    assert "    \\x1b[2J" in render_one(rule_with("\x1b[2J"), 80)


def test_a_rule_without_an_example_has_no_heading_for_one():
    assert "Example:" not in render_one(rule_with(""), 80)


def test_the_example_is_in_the_json():
    document = json.loads("\n".join(render_rules([rule_with("one\ntwo")])))
    assert document["rules"][0]["example"] == "one\ntwo"
