"""Opening a kernel file as grouped or raw, whichever it holds."""

from tracefix.trace import names
from tracefix.trace.containers import open_text
from tracefix.trace.header import Header
from tracefix.trace.kernel import Kernel, Origin, Source
from tracefix.trace.raw import RawKernel
from tracefix.trace.text import Text
from tracefix.trace.tracer_stats import Row


def source_of(name: str, text: Text, row: Row | None, origin: Origin | None = None) -> Source:
    kernel = Kernel(name, text, row)
    kernel.origin = origin
    is_raw = kernel.header.is_raw or (names.is_raw(name) and b"#BEGIN_TB" not in kernel.head)
    return RawKernel(name, text, row) if is_raw else kernel


def header_of(path: str) -> Header | None:
    """Return a kernel's header, or None if it is unreadable or unusable."""
    try:
        with open_text(path) as text:
            header = Source(path, text).header
    except OSError:
        return None
    return header if header.layout else None


def is_truncated(path: str) -> bool:
    """Return whether a grouped kernel ends before its last block does. The file is read in full."""
    with open_text(path) as text:
        kernel = Kernel(path, text)
        for _ in kernel.warps(every=False):
            pass
    if kernel.header.is_cut or (kernel.damage and kernel.damage.cut):
        return True
    body = kernel.body
    return body is not None and (body.ends_in_block or body.blocks < kernel.header.blocks)
