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
from rich.text import ByteStream

from tracefix.api import rules
from tracefix.report.text.rules import KINDS
from tracefix.rules.registry import CAUSES

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by tools/manual.py from the text in the source. -->"
COLUMNS, CELL, LINE = 80, 8.43, 18
PICTURES = {
    "check": "check traces",
    "stats": "stats traces --by-name --top 5 --rate",
    "show": "show traces/kernel-5-ctx_0x4207f0a0.traceg.xz -C 6",
}


def rules_page():
    yield f"# Rules\n\n{NOTICE}\n"
    yield (
        "`tracefix rules RULE` prints the same text. An error means that a simulation would abort,"
    )
    yield (
        "hang, skip work or give wrong numbers. With `--sim`, a rule takes the severity of what "
        "that"
    )
    yield "release does. Without it, a fit rule warns if a release that otherwise reads the trace"
    yield "would trip, or if no release reads it. One cause gives one finding for each file.\n"
    yield "| Rule | Kind | Finds |\n|---|---|---|"
    for rule in rules():
        yield f"| [`{rule.name}`](#{rule.name}) | {rule.kind} | {rule.summary} |"
    for rule in rules():
        yield f"\n## {rule.name}\n\n{rule.summary} It is {KINDS[rule.kind]}."
        if rule.explanation:
            yield f"\n{rule.explanation}"
        yield f"\n**Repair.** {rule.repair}"


def messages_page():
    yield f"# From the simulator's message to the cure\n\n{NOTICE}\n"
    yield "`tracefix diagnose LOG` does this look-up for you, and finds the kernel and the line."
    yield "Several faults can give one message: `tracefix check --sim RELEASE` tells which it is.\n"
    yield "| The simulator says | Releases | Rule | `tracefix repair` |\n|---|---|---|---|"
    repairs, rows = {rule.name: rule.repair for rule in rules()}, {}
    for cause in CAUSES.values():
        for symptom in cause.symptoms:
            texts = [f"`` {message} ``" for message in symptom.messages]
            for text in texts or [f"Nothing: {symptom.remark}"] * (symptom.severity == "error"):
                rows.setdefault((text, cause.rule), set()).update(symptom.releases)
    for (text, rule), releases in sorted(
        rows.items(), key=lambda row: (row[0][0][0] != "`", row[0])
    ):
        named = ", ".join(sorted(releases, key=["1.2", "1.3", "dev25", "2.0"].index))
        yield f"| {text} | {named} | [`{rule}`](rules.md#{rule}) | {repairs[rule]} |"
    yield (
        "\n## Messages that are not about a simulated trace\n\n| The log says | What it is "
        "|\n|---|---|"
    )
    for other in OTHER_FAILURES:
        yield f"| {' and '.join(f'`{sign}`' for sign in other.signs)} | {other.explanation} |"


def terminal_output(arguments):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "fixtures/mlp", f"{scratch}/traces")
        environment = {**os.environ, "FORCE_COLOR": "1", "NO_COLOR": "", "COLUMNS": str(COLUMNS)}
        command = [sys.executable, "-m", "tracefix", *arguments.split()]
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    return f"\x1b[1m$ tracefix {arguments}\x1b[0m\n{done.stdout.rstrip()}"


def picture(ansi):
    lines, console = ByteStream.from_ansi(ansi).split(allow_blank=True), Console()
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
