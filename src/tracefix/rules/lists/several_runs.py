from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.tracer_stats import has_title_row


class SeveralRuns(BuiltInRule):
    """The folder holds several tracing runs, and `kernelslist.g` lists only one of them.

    From dev25 on, file names contain the CUDA context, which differs from run to run. A second run
    into one folder therefore adds to the first, and the post-processor may give the name
    `kernelslist.g` to either. Simulate the list that you mean, or trace into an empty folder.
    """

    name = "several-runs"
    kind = "warning"
    example = """
        $ ls stats_*
        stats_ctx_0x55d0c1a0  stats_ctx_0x5612e4b0
    """

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        is_main_list = listing.name == names.MAIN_LIST and listing.kernels
        if is_main_list and (message := describe_other_runs(listing, folder)):
            yield Problem(message)


def describe_other_runs(listing: KernelList, folder: Folder) -> str | None:
    """Return a sentence on the runs whose kernels are in the folder but not in this list."""
    if len(folder.stats_files) < 2:
        return None
    listed = {names.context(entry.name) for entry in listing.kernels}
    runs = [
        context
        for context in sorted(set(map(names.context, folder.kernel_files)))
        if has_title_row(folder.path_of(names.stats_name(context)))
    ]
    others = [context for context in runs if context not in listed]
    if len(runs) < 2 or not others:
        return None
    other_list = folder.lists_by_context.get(others[0])
    place = f"in {other_list.name}" if other_list and other_list.kernels else "not in any list yet"
    return (
        f"the folder holds {len(runs)} tracing runs, and {listing.name} has only the kernels of "
        f"{_run_name(listing.context)}; those of {_run_name(others[0])} are {place}"
    )


def _run_name(context: str) -> str:
    return context or "the run without a context in its file names"
