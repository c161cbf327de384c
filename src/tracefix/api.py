"""The public API. These names, their arguments and their fields keep working in later releases;
everything else in the package may change."""

from tracefix.analysis.kernel_reader import KernelReader
from tracefix.commands.check import check
from tracefix.commands.clean import clean
from tracefix.commands.convert import convert
from tracefix.commands.diagnose import diagnose
from tracefix.commands.estimate import estimate
from tracefix.commands.open_kernel import open_kernel
from tracefix.commands.process import process
from tracefix.commands.repair import repair
from tracefix.commands.rules import rules
from tracefix.commands.select import select
from tracefix.commands.show import show
from tracefix.commands.smoke import smoke
from tracefix.commands.stats import stats
from tracefix.commands.undo import history, undo
from tracefix.errors import TracefixError
from tracefix.findings import Finding, Report, Verdict
from tracefix.results import (
    Change,
    Cleaned,
    Conversion,
    Diagnosis,
    Estimate,
    KernelStats,
    Metric,
    RecordedCommand,
    Repeat,
    Result,
    RuleText,
    Sample,
    ShownLine,
    Smoke,
    SmokePart,
    Stats,
    Undone,
    WarpView,
)
from tracefix.rules.base import REPAIR, Dialect, ListFix, Problem, RepairOptions, Rule
from tracefix.trace.batches import Batch
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Exit, Place, Shape, ShapeUse, Warp

__all__ = [  # noqa: RUF022 (grouped by use)
    # The commands
    "check",
    "repair",
    "undo",
    "history",
    "clean",
    "diagnose",
    "smoke",
    "process",
    "stats",
    "show",
    "select",
    "estimate",
    "convert",
    "rules",
    # What they return
    "Report",
    "Verdict",
    "Finding",
    "Result",
    "Change",
    "Undone",
    "RecordedCommand",
    "Cleaned",
    "Diagnosis",
    "Smoke",
    "SmokePart",
    "TracefixError",
    "Stats",
    "KernelStats",
    "Repeat",
    "Sample",
    "Conversion",
    "Estimate",
    "Metric",
    "WarpView",
    "ShownLine",
    "RuleText",
    # Reading a kernel
    "open_kernel",
    "KernelReader",
    "Batch",
    # Writing a rule
    "Rule",
    "Problem",
    "REPAIR",
    "RepairOptions",
    "Edit",
    "Action",
    "ListFix",
    "Kernel",
    "Warp",
    "Exit",
    "Instruction",
    "Shape",
    "ShapeUse",
    "Dialect",
    "Place",
]
