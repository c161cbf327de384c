"""Applying the filters of `select` to each folder of a tree."""

from pathlib import Path

from tracefix.checker import suggest
from tracefix.checker.file_finding import FileFinding
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.export.filters import Filters
from tracefix.export.selection import Selection, summarise
from tracefix.parallel.runner import Runner
from tracefix.results import Result
from tracefix.rules.compat.unsupported_format import UnsupportedFormat
from tracefix.rules.lists.not_grouped import NotGrouped
from tracefix.storage.output import Destination
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.writing.output_plan import OutputPlan


def select_in_tree(
    plan: OutputPlan, filters: Filters, finder: SettingsFinder, runner: Runner
) -> Result:
    """Write each folder's selection at the same place below the output.

    A filter needs to match in only one folder. A folder that cannot be used is reported, and does
    not stop the others.
    """
    folders = plan.folders()
    selections: dict[Path, Selection] = {}
    failures: dict[Path, TracefixError] = {}
    for folder in folders:
        settings = finder.for_folder(folder)
        try:
            require_one_list(folder)
            selections[folder.path] = Selection(folder, filters, settings, runner)
        except TracefixError as error:
            failures[folder.path] = error
    if not selections:
        raise next(iter(failures.values()))
    _require_matches(list(selections.values()))
    selections = {path: each for path, each in selections.items() if not each.is_empty}
    if not selections:
        raise TracefixError("--exclude leaves no kernel")

    def write(folder: Folder, destination: Destination) -> None:
        selections[folder.path].write(folder, destination, plan.root)

    unusable = {
        each.path: _error(each, failures[each.path]) for each in folders if each.path in failures
    }
    result = plan.run([each for each in folders if each.path in selections], write, unusable)
    if filters.scales:
        result.sample = summarise([each.totals for each in selections.values()])
    return result


def _error(folder: Folder, failure: TracefixError) -> FileFinding:
    """Return the error of a folder from which nothing could be selected."""
    if all(map(names.is_raw, folder.kernel_files)) and folder.kernel_files:
        message = "nothing was selected from this folder, because its kernels are raw"
        return suggest.after_export(FileFinding.error(NotGrouped, folder.kernel_files[0], message))
    message = f"nothing was selected from this folder: {failure}"
    return FileFinding.error(UnsupportedFormat, names.MAIN_LIST, message)


def _require_matches(selections: list[Selection]) -> None:
    """Raise for a range or pattern that matches in no folder, which is most likely a mistake."""
    first, *others = selections
    for part, message in first.unmatched.items():
        if all(part in other.unmatched for other in others):
            raise TracefixError(f"{part} matches no kernel in any folder" if others else message)


def require_one_list(folder: Folder) -> None:
    """Raise if a folder has several kernel lists, since a selection has one."""
    if len(folder.lists) > 1:
        raise TracefixError(
            "select takes one list from a folder: name one, "
            f"such as {folder.path / folder.lists[0].name}"
        )
