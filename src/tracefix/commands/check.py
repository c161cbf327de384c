"""`check`: say whether traces will simulate, and where they will not."""

import os
from collections.abc import Sequence
from typing import Unpack

from tracefix.checker.folders import check_folders
from tracefix.checker.verdicts import add_verdict
from tracefix.config.options import CheckOptions, as_strings, reject_unknown
from tracefix.errors import TracefixError
from tracefix.findings import Report
from tracefix.trace.discover import default_path, find_tree
from tracefix.trace.files import PathLike


def check(
    *paths: PathLike, exclude: Sequence[str] | str = (), **options: Unpack[CheckOptions]
) -> Report:
    """Check traces, and return a verdict for each trace folder. Nothing is written.

    Args:
        paths: Trace folders, kernel lists, kernel files, or trees of folders. The default is
            `./traces` if that exists, and otherwise the current folder.
        exclude: Glob patterns for the names or paths of folders to skip, with all below them.
        options: See `CheckOptions`.
    """
    reject_unknown(options, CheckOptions)
    trees = {
        os.fspath(path): find_tree(path, nested=True, exclude=as_strings(exclude))
        for path in paths or [default_path()]
    }
    # A folder that several paths lead to is checked once.
    found = {
        (os.path.realpath(folder.path), folder.named_file): (root, folder)
        for root, tree in trees.items()
        for folder in tree.folders
    }.values()
    if not found:
        raise TracefixError("--exclude leaves no trace folder to check")
    report = Report()
    for (root, _), checked in zip(
        found, check_folders([folder for _, folder in found], options), strict=True
    ):
        add_verdict(report, checked, root)
    report.notices += (notice for tree in trees.values() for notice in tree.notices())
    return report
