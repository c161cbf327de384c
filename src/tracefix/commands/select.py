"""`select`: write a smaller folder that still simulates."""

from collections.abc import Sequence
from typing import Unpack

from tracefix.config.options import CheckOptions, as_strings, reject_unknown, run_options
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.export.filters import Filters
from tracefix.export.minimize import Minimizer
from tracefix.export.tree_selection import require_one_list, select_in_tree
from tracefix.parallel.runner import Runner
from tracefix.results import Result
from tracefix.trace.files import PathLike
from tracefix.writing.output_plan import OutputPlan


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
        path: A trace folder, kernel list, kernel file, or tree of folders. See `check`.
        output: The folder to write into, which must be new or empty. It gets the layout of a tree.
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
    if not (folders := plan.folders()):
        raise TracefixError(f"{plan.root} has no traces that can be read: run tracefix check")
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
        folder, *others = folders
        if others:
            raise TracefixError(f"--reproduce takes one folder: name one, such as {folder.path}")
        require_one_list(folder)
        job = Minimizer(reproduce, folder, options).write
        return plan.run([folder], job)
    with Runner([folder.absolute for folder in folders], **run_options(options)) as runner:
        return select_in_tree(plan, filters, SettingsFinder(options), runner)
