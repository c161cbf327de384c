"""`check`: say whether traces will simulate, and where not."""

import os
from typing import Unpack

from tracefix.checker.folders import check_folders
from tracefix.config.options import CheckOptions, reject_unknown
from tracefix.findings import Report
from tracefix.trace.discover import default_path, find_tree
from tracefix.trace.files import PathLike


def check(*paths: PathLike, **options: Unpack[CheckOptions]) -> Report:
    """Check trace folders, lists, kernel files or whole trees. By default `./traces`, else `.`."""
    reject_unknown(options, CheckOptions)
    trees = {os.fspath(path): find_tree(path, nested=True) for path in paths or [default_path()]}
    found = {
        os.path.realpath(folder.path) + f"/{folder.only}": (path, folder)
        for path, tree in trees.items()
        for folder in tree.folders
    }
    report = check_folders(list(found.values()), options)
    report.notices += (notice for tree in trees.values() for notice in tree.notices())
    return report
