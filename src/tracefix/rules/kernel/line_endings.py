from collections.abc import Iterable

from tracefix.rules.anomalies import Wording, has_structure_errors, problems_from_anomalies
from tracefix.rules.base import REPAIR, ListFix, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import (
    UNUSABLE_FILE_NAME,
    Cause,
    fails,
    harmless,
    may_fail,
    silently,
)
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.files import BOM
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place

_NORMALISED = Action("normalised the line endings")
_CRLF = "lines end in CR LF, as Windows saves them"
_BOM = "the file starts with a byte-order mark"
# The scanner finds these wherever it splits lines.
_WORDINGS = {
    "crlf": Wording(_CRLF, "some-crlf"),
    "stray": Wording(
        "the simulator would take this comment or line of spaces for an instruction", "stray-line"
    ),
    "no-newline": Wording("the last line has no newline", "no-final-newline"),
}


class LineEndings(BuiltInRule):
    """A file has CR LF line endings, a byte-order mark, no final newline, or comment lines.

    Editors leave these. The simulator does not trim lines, and has no comments in a kernel, so it
    also fails on a line of spaces. In a kernel list, a byte-order mark makes it skip the first
    line.
    """

    name = "line-endings"
    example = """
        0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 4
        # look here                               <- read as an instruction
    """
    repair = "Normalises the line endings, and removes the mark, comments and lines of spaces."
    causes = (
        Cause("crlf", fails(ALL_RELEASES, messages.OUTSIDE_THREAD_BLOCK, messages.OUT_OF_RANGE)),
        Cause(
            "some-crlf",
            may_fail(
                ALL_RELEASES,
                messages.OUTSIDE_THREAD_BLOCK,
                messages.OUT_OF_RANGE,
                otherwise="runs, if only instruction lines end that way",
            ),
        ),
        Cause("marked-kernel", silently(ALL_RELEASES, "runs, and loses the kernel's name")),
        Cause("marked-list", silently(ALL_RELEASES, "skips the first line without an error")),
        Cause(
            "stray-line", fails(ALL_RELEASES, messages.OUT_OF_RANGE, messages.OUTSIDE_THREAD_BLOCK)
        ),
        Cause(
            "no-final-newline",
            harmless(before("1.3")),
            fails(since("1.3"), messages.NO_FINAL_NEWLINE),
        ),
        Cause("crlf-list", *UNUSABLE_FILE_NAME),
    )
    policy = Policy.CACHEABLE

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header = kernel.header.text
        if header.startswith(BOM):
            yield Problem(_BOM, Place(1, 0), fix=REPAIR, cause="marked-kernel")
        if times := header.count(b"\r\n"):
            line = header.count(b"\n", 0, header.index(b"\r\n")) + 1
            yield Problem(_CRLF, Place(line), times, fix=REPAIR, cause="crlf")
        for problem in problems_from_anomalies(kernel, _WORDINGS, REPAIR):
            if problem.cause != "stray-line" or _has_comments(kernel):
                yield problem

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        header, has_comments = kernel.header.text, _has_comments(kernel)
        # The later edits are whole chunks, so the first one carries the count.
        faulty_lines = sum(problem.times for problem in self.check_kernel(kernel))
        text = header.removeprefix(BOM).replace(b"\r\n", b"\n")
        yield Edit(0, len(header), text, _NORMALISED, times=faulty_lines)
        for offset, piece in kernel.text.line_chunks(len(header)):
            text = (piece if piece.endswith(b"\n") else piece + b"\n").replace(b"\r\n", b"\n")
            if has_comments:
                text = markers.BLANKS_LINE.sub(b"", markers.COMMENT_LINE.sub(b"", text))
            yield Edit(offset, offset + len(piece), text, _NORMALISED, times=0)

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.has_bom:
            yield Problem(_BOM, Place(1), fix=REPAIR, cause="marked-list")
        if listing.cr_line:
            yield Problem(_CRLF, Place(listing.cr_line), fix=REPAIR, cause="crlf-list")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix:
        return ListFix(listing.normalised(), _NORMALISED)


def _has_comments(kernel: Kernel) -> bool:
    """Return whether there are stray lines that cannot be misspelt markers, which look alike."""
    return "stray" in kernel.body.anomalies and not has_structure_errors(kernel)
