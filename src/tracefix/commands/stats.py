"""`stats`: what is in a folder, and what it will cost."""

import os
from typing import Unpack

from tracefix.analysis.counts import COUNTING_SETTINGS, count_folder, find_repeat
from tracefix.checker.folders import add_verdict
from tracefix.checker.suggest import point_to_plain_repair
from tracefix.config.options import RunOptions, reject_unknown, run_options
from tracefix.config.settings import SettingsFinder
from tracefix.findings import Report
from tracefix.parallel.runner import Runner
from tracefix.results import Stats
from tracefix.trace.demangle import short_name
from tracefix.trace.discover import default_path, find_tree
from tracefix.trace.files import PathLike
from tracefix.trace.kernel_kinds import guess_kind


def stats(
    path: PathLike | None = None, *, config: PathLike | None = None, **options: Unpack[RunOptions]
) -> Stats:
    """Count the instructions of every launch."""
    reject_unknown(options, RunOptions)
    root = os.fspath(default_path() if path is None else path)
    tree, finder = find_tree(root), SettingsFinder({"config": config})
    folders = tree.folders
    report, launches = Report(), []
    with Runner([folder.absolute for folder in folders], **run_options(options)) as runner:
        for folder in folders:
            counted, findings = count_folder(folder, runner)
            point_to_plain_repair(folder, findings, COUNTING_SETTINGS)
            add_verdict(report, folder, root, COUNTING_SETTINGS, findings, len(counted), {})
            own_kinds = finder.for_folder(folder.path).kinds
            prefix = os.path.relpath(folder.path, root) if os.path.isdir(root) else "."
            for kernel in counted.values():
                kernel.short_name, kernel.kind = (
                    short_name(kernel.name),
                    guess_kind(kernel.name, own_kinds),
                )
                kernel.file = kernel.file if prefix == "." else f"{prefix}/{kernel.file}"
            listed = [
                folder.grouped_file(entry.name) for each in folder.lists for entry in each.kernels
            ]
            launches += [counted[name] for name in listed or counted if name in counted]
    one_list = len(folders) == 1 and len(folders[0].lists) == 1
    repeat = find_repeat(launches) if one_list else None
    return Stats(root, launches, repeat, report.findings, list(tree.notices()))
