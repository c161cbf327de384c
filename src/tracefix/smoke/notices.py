"""What a sample that passes still leaves open about the full run."""

from collections.abc import Iterator, Mapping

from tracefix.display import plural
from tracefix.rules.lists.unsafe_name import SHELL_CHARACTER
from tracefix.simulators.gpu_config import CONCURRENT_KERNELS, RUN_LIMITS
from tracefix.trace.folder import Folder


def untested(folder: Folder, left_out: int, may_lose_kernels: bool) -> Iterator[str]:
    """Yield each way in which the full run could fail that no part has tested."""
    if left_out:
        yield (
            f"the sample leaves out at least {plural(left_out, 'irregular place')}, "
            "because the folder has so many. Run tracefix check to see them all"
        )
    if SHELL_CHARACTER.search(str(folder.path)):
        yield (
            "the folder's path has characters that the simulator's shell may split or execute, "
            "and the sample was run from another path. Rename the folder, or use a link to it"
        )
    if may_lose_kernels:
        yield (
            f"with {CONCURRENT_KERNELS} 1, this simulator loses kernels that wait for their "
            "stream. Whether it loses any of this folder's depends on which finish first, and a "
            "sample cannot show that. Set the option to 0"
        )


def limits_of_run(options: Mapping[str, str]) -> Iterator[str]:
    """Yield a notice of each limit among the options that the simulator printed."""
    for option in RUN_LIMITS:
        if (value := options.get(option, "0")) != "0":
            yield f"{option} {value} will stop the full run when it gets that far"
