import re
from collections.abc import Iterable

from tracefix.rules._shared import STRUCTURE_MARKS, body_of, marked
from tracefix.rules.base import REPAIR, ListFix, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.folder import Folder
from tracefix.trace.header import BOM
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place

NORMALISED = Action("normalised the line ends")

_CRLF = "lines end in CR LF, as Windows saves them"
_BOM = "the file starts with a byte-order mark"
_MARKS = {
    "crlf": (_CRLF, "some-crlf"),
    "stray": (
        "a comment or a line of blanks, which the simulator takes for an instruction",
        "stray-line",
    ),
    "no-newline": ("the last line has no newline", "no-final-newline"),
}
_COMMENT = re.compile(rb"(?m)^[ \t]*#(?!(?:BEGIN|END)_TB(?:[ \t]|$)).*\n")
_BLANKS = re.compile(rb"(?m)^[ \t]+\n")


class LineEndings(Rule):
    """CR LF line ends, a byte-order mark, no final newline, or comments and blanks among the lines.

    An editor leaves these. The simulator trims nothing and knows no comments in a kernel. In a
    list a byte-order mark makes it skip the first line.
    """

    name = "line-endings"
    repair = "Normalises the line ends, and removes the mark, the comments and the lines of blanks."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        text = kernel.header.text
        if text.startswith(BOM):
            yield Problem(_BOM, Place(1, 0), cure=REPAIR, cause="marked-kernel")
        if times := text.count(b"\r\n"):
            line = text.count(b"\n", 0, text.index(b"\r\n")) + 1
            yield Problem(_CRLF, Place(line), times, REPAIR, cause="crlf")
        # A misspelt marker looks like a comment, and is for bad-structure to report.
        broken = not STRUCTURE_MARKS.isdisjoint(body_of(kernel).anomalies)
        for problem in marked(kernel, _MARKS, REPAIR):
            if not (broken and problem.cause == "stray-line"):
                yield problem

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        header, anomalies = kernel.header.text, body_of(kernel).anomalies
        yield Edit(0, len(header), header.removeprefix(BOM).replace(b"\r\n", b"\n"), NORMALISED)
        drop_strays = "stray" in anomalies and STRUCTURE_MARKS.isdisjoint(anomalies)
        for offset, piece in kernel.text.line_chunks(len(header)):
            text = (piece if piece.endswith(b"\n") else piece + b"\n").replace(b"\r\n", b"\n")
            if drop_strays:
                text = _BLANKS.sub(b"", _COMMENT.sub(b"", text))
            yield Edit(offset, offset + len(piece), text, NORMALISED)

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.has_bom:
            yield Problem(_BOM, Place(1), cure=REPAIR, cause="marked-list")
        if listing.cr_line:
            yield Problem(_CRLF, Place(listing.cr_line), cure=REPAIR, cause="crlf-list")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix:
        return ListFix(listing.normalised(), NORMALISED)
