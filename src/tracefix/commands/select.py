"""`select`: write a smaller folder that still simulates."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from tracefix.checker.skipped import report_skipped_folder
from tracefix.config.options import CheckOptions, as_strings, reject_unknown, run_options
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.export.filters import Filters
from tracefix.export.minimize import Minimizer
from tracefix.export.selection import Selection
from tracefix.parallel.runner import Runner
from tracefix.results import Result
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


def select(
    path: PathLike | None,
    output: PathLike,
    *,
    kernels: str | None = None,
    name: Sequence[str] = (),
    exclude: Sequence[str] = (),
    sample: bool = False,
    unique: bool = False,
    blocks: int | None = None,
    reproduce: str | None = None,
    **options: Unpack[CheckOptions],
) -> Result:
    """Write the launches that pass every filter into another folder, with the memcpys before them.

    Args:
        path: One trace folder, kernel list or kernel file. See `check`.
        output: The folder to write into, which must be new or empty.
        kernels: The numbers of the kernels to keep, as in "1-20,31".
        name: Regular expressions. A kernel is kept if one matches its name or is its kind.
        exclude: Regular expressions for the kernels to leave out.
        sample: Keep representative launches, and write `weights.csv` for `estimate`.
        unique: Keep one launch of each kernel, grid and block, and write `weights.csv`.
        blocks: Keep only this many thread blocks of each kernel, rounded up to complete clusters,
            and write `weights.csv`.
        reproduce: The name of a rule. Write the smallest folder that still has its finding.
        options: See `CheckOptions`.
    """
    reject_unknown(options, CheckOptions)
    filters = Filters(kernels, as_strings(name), as_strings(exclude), unique, blocks, sample)
    plan = OutputPlan("select", path, output, resume_key=filters.resume_key(reproduce))
    folder = _only_folder(plan)
    if blocks is not None and blocks < 1:
        raise TracefixError("--blocks must be 1 or more")
    if sample and (unique or blocks):
        raise TracefixError(
            "--sample cannot be combined with --unique or --blocks, which would spoil its estimate"
        )
    if reproduce is not None:
        if filters != Filters():
            raise TracefixError(
                "--reproduce chooses the kernel and its blocks itself, so it takes no other filter"
            )
        job = Minimizer(reproduce, folder, options).write
        return plan.run([folder], job, report_skipped_folder)
    settings = SettingsFinder(options).for_folder(folder)
    with Runner([folder.absolute], **run_options(options)) as runner:
        selection = Selection(folder, filters, settings, runner)
        return plan.run([folder], partial(selection.write, root=plan.root), report_skipped_folder)


def _only_folder(plan: OutputPlan) -> Folder:
    if not (folders := plan.folders()):
        raise TracefixError(f"{plan.root} has no traces that can be read: run tracefix check")
    folder, *others = folders
    if others or len(folder.lists) > 1:
        example = others[0].path if others else folder.path / folder.lists[0].name
        raise TracefixError(f"select takes one folder with one list: name one, such as {example}")
    return folder
