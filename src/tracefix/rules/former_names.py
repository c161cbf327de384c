"""The names under which plug-ins written for release 1.0.0 read the arguments of their hooks."""

from operator import attrgetter

from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.folder import Folder
from tracefix.trace.header import Header
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Body
from tracefix.trace.trace_file import TraceFile

_CURRENT_NAMES: dict[type, dict[str, str]] = {
    Body: {"marks": "anomalies"},
    ByteStream: {"flaw": "container_warning"},
    Entry: {"copy": "memcpy", "meant": "corrected"},
    Folder: {"only": "named_file", "never_grouped": "ungrouped_raw_files"},
    Header: {"is_cut": "is_truncated", "has_real_version": "has_valid_binary_version"},
    KernelList: {
        "trailing_copies": "trailing_memcpys",
        "without_trailing_copies": "without_trailing_memcpys",
    },
    RawKernel: {"survey": "totals", "why_cut": "truncation"},
    TraceFile: {"damage": "container_error"},
}


def add_former_names() -> None:
    """Make each former name a read-only alias of the current one."""
    for owner, names in _CURRENT_NAMES.items():
        for former, current in names.items():
            setattr(owner, former, property(attrgetter(current)))
