"""`select`: write a smaller folder that still simulates."""

from collections.abc import Sequence
from typing import Unpack

from tracefix.config.options import CheckOptions, reject_unknown, run_options
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.export.filters import Filters, choose_launches, selected_list
from tracefix.export.kernels import (
    ExportContext,
    export_kernels,
    listed_kernels,
    report_export,
)
from tracefix.export.minimize import write_reproducer
from tracefix.export.weights import WEIGHTS, weights_file
from tracefix.parallel.runner import Runner
from tracefix.results import Change, Result
from tracefix.storage.output import Destination, lists_as_read
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace import names
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


def select(
    path: PathLike | None,
    output: PathLike,
    *,
    kernels: str | None = None,
    name: Sequence[str] = (),
    exclude: Sequence[str] = (),
    unique: bool = False,
    blocks: int | None = None,
    reproduce: str | None = None,
    **options: Unpack[CheckOptions],
) -> Result:
    """Write the launches that pass every filter into `output`, with the copies before them."""
    reject_unknown(options, CheckOptions)
    filters = Filters(kernels, _several(name), _several(exclude), unique, blocks)
    output_plan = OutputPlan("select", path, output, resume_key=(filters, reproduce))
    if not (folders := output_plan.folders()):
        raise TracefixError(
            f"{output_plan.root} has no traces that can be read: run tracefix check"
        )
    folder, *others = folders
    if others or len(folder.lists) > 1:
        example = others[0].path if others else folder.path / folder.lists[0].name
        raise TracefixError(f"select takes one folder with one list: name one, such as {example}")
    if blocks is not None and blocks < 1:
        raise TracefixError("--blocks must be 1 or more")
    if reproduce is not None:
        if filters != Filters(None, (), (), False, None):
            raise TracefixError(
                "--reproduce chooses the kernel and its blocks itself, so it takes no other filter"
            )
        return write_reproducer(reproduce, folder, output_plan, options)
    settings = SettingsFinder(options).for_folder(folder.path)
    chosen = choose_launches(folder, filters, settings)

    with Runner([folder.absolute], **run_options(options)) as runner:

        def write(folder: Folder, destination: Destination) -> None:
            assert destination.staging is not None
            export = ExportContext(settings.rule_config, destination.staging, blocks=blocks)
            results = export_kernels(
                folder, [launch.file for launch in chosen.values()], export, runner, destination
            )
            written = {name: each.name for name, each in results.items() if each.name}
            kept = {
                position: launch for position, launch in chosen.items() if launch.file in written
            }
            template = f"kept {{count}} of {len(listed_kernels(folder)):,} launches"
            destination.record_changes([Change("select", names.MAIN_LIST, template, len(kept))])
            sources = lists_as_read(folder)
            if unique or blocks:
                weights = weights_file(kept, written, blocks)
                destination.write(WEIGHTS, weights, ["weights"], sources)
            listing = selected_list(folder, kept, written).to_bytes()
            destination.write(names.MAIN_LIST, listing, ["selected"], sources)
            report_export(folder, results, destination, output_plan.root, settings)

        return output_plan.run([folder], write)


def _several(patterns: Sequence[str]) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else tuple(patterns)
