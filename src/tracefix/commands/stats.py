"""`stats`: say what is in a folder, and what it will cost to simulate."""

import os
from dataclasses import replace
from typing import Unpack

from tracefix.analysis.counts import count_tree, summarise_launches
from tracefix.config.options import RunOptions, reject_unknown
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner
from tracefix.results import Stats
from tracefix.trace.discover import default_path, find_tree
from tracefix.trace.files import PathLike


def stats(
    path: PathLike | None = None,
    *,
    by_name: bool = False,
    top: int | None = None,
    config: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Stats:
    """Count the instructions of every launch.

    Args:
        path: A trace folder, kernel list, kernel file, or tree of folders. See `check`.
        by_name: Give one entry for all launches of a kernel, the largest first.
        top: Give only this many entries, the largest first.
        config: The settings file, whose `kinds` name the kinds of kernels.
        options: See `RunOptions`.
    """
    reject_unknown(options, RunOptions)
    if top is not None and top < 1:
        raise TracefixError("--top must be 1 or more")
    root = os.fspath(default_path() if path is None else path)
    tree, finder = find_tree(root), SettingsFinder({"config": config})
    with Runner([folder.absolute for folder in tree.folders], **options) as runner:
        counted = count_tree(tree, root, finder, runner)
    return replace(counted, kernels=summarise_launches(counted.kernels, by_name, top))
