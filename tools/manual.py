"""Write the manual's generated pages and its pictures: python tools/manual.py"""

import os
import shutil
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tracefix.api import rules
from tracefix.diagnosis.known_failures import KNOWN_FAILURES
from tracefix.report.text.rules import KINDS
from tracefix.rules.registry import BUILT_IN
from tracefix.simulators.releases import RELEASES

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by tools/manual.py from the text in the source. -->"
COLUMNS, CELL, LINE = 80, 8.43, 18
PICTURES = {
    "check": "check traces",
    "stats": "stats traces --by-name --top 5 --rate",
    "show": "show traces/kernel-5-ctx_0x4207f0a0.traceg.xz -C 6",
}


RULES_INTRODUCTION = """\
`tracefix rules RULE` prints the same text. Each rule gives at most one finding for each file.

An error means that a simulation would abort, hang, skip work or give wrong numbers. With `--sim`,
the severity follows from what that release does. A "fit" rule is about a valid trace that some
release cannot run. Without `--sim`, it warns if a release that can otherwise read the trace would
fail on it, or if no release can read it.
"""
MESSAGES_INTRODUCTION = """\
`tracefix diagnose LOG` looks the message up for you, and finds the kernel and the line. Several
faults can give one message, and `tracefix check --sim RELEASE` tells which one your trace has.
"""


def rules_page():
    yield f"# Rules\n\n{NOTICE}\n\n{RULES_INTRODUCTION}"
    yield "| Rule | Kind | Finds |\n|---|---|---|"
    for rule in rules():
        yield f"| [`{rule.name}`](#{rule.name}) | {rule.kind} | {rule.summary} |"
    for rule in rules():
        yield f"\n## {rule.name}\n\n{rule.summary} It is {KINDS[rule.kind]}."
        yield f"\n```text\n{rule.example}\n```"
        if rule.explanation:
            yield f"\n{rule.explanation}"
        yield f"\n**Repair.** {rule.repair}"


def releases_by_message():
    """The releases that give each message, or fail without one, for each rule."""
    rows = {}
    for rule in BUILT_IN:
        for symptom in (symptom for cause in rule.causes for symptom in cause.symptoms):
            texts = [f"`` {message} ``" for message in symptom.messages]
            if not texts and symptom.severity == "error":
                texts = [f"Nothing: it {symptom.remark}"]
            for text in texts:
                rows.setdefault((not symptom.messages, text, rule.name), set()).update(
                    symptom.releases
                )
    return rows


def messages_page():
    yield f"# From the simulator's message to the fix\n\n{NOTICE}\n\n{MESSAGES_INTRODUCTION}"
    yield "| The simulator says | Releases | Rule | `tracefix repair` |\n|---|---|---|---|"
    repairs = {rule.name: rule.repair for rule in BUILT_IN}
    for (_, text, rule), releases in sorted(releases_by_message().items()):
        named = ", ".join(name for name in RELEASES if name in releases)
        yield f"| {text} | {named} | [`{rule}`](rules.md#{rule}) | {repairs[rule]} |"
    yield "\n## Messages that are not about a simulated trace\n"
    yield "| The log says | What it is |\n|---|---|"
    for failure in KNOWN_FAILURES:
        signs = " and ".join(f"`{sign}`" for sign in failure.signs)
        yield f"| {signs} | {failure.explanation} |"


def terminal_output(arguments):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "fixtures/mlp", f"{scratch}/traces")
        environment = {**os.environ, "FORCE_COLOR": "1", "NO_COLOR": "", "COLUMNS": str(COLUMNS)}
        command = [sys.executable, "-m", "tracefix", *arguments.split()]
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    return f"\x1b[1m$ tracefix {arguments}\x1b[0m\n{done.stdout.rstrip()}"


def picture(ansi):
    lines, console = Text.from_ansi(ansi).split(allow_blank=True), Console()
    width, height = round(COLUMNS * CELL) + 24, len(lines) * LINE + 20
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    yield ' font-size="14" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace"'
    yield ' xml:space="preserve">'
    yield '<rect width="100%" height="100%" rx="6" fill="#1e1f22"/>'
    for number, line in enumerate(lines, 1):
        spans = ""
        for text, style, _ in line.render(console):
            colour = style.color.get_truecolor(MONOKAI).hex if style and style.color else "#e6e6e6"
            weight = ' font-weight="bold"' if style and style.bold else ""
            faint = ' fill-opacity="0.6"' if style and style.dim else ""
            spans += f'<tspan fill="{colour}"{weight}{faint}>{escape(text)}</tspan>'
        yield f'<text x="12" y="{number * LINE + 4}">{spans}</text>'
    yield "</svg>"


def generated():
    files = {"rules.md": rules_page(), "messages.md": messages_page()}
    files |= {
        f"pictures/{name}.svg": picture(terminal_output(each)) for name, each in PICTURES.items()
    }
    return {ROOT / "docs" / name: "\n".join(lines) + "\n" for name, lines in files.items()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, encoding="utf-8")
