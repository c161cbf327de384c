from collections.abc import Iterable, Iterator

from tracefix.rules._shared import body_of, fix_lines, substitute_all
from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions, Rule
from tracefix.simulators.opcodes import address_need
from tracefix.simulators.target import format_causes
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Shape, Warp

_WHOLE_FILE = {
    "xz": "the file is compressed with xz",
    "tracez": "the file is a .tracez",
    "lineinfo": "the lines have the lineinfo column",
    "cluster-lines": "the blocks have the 'cluster' lines of release 2.0",
}
_RETRACE = ": trace again with the 2.0 tracer"
_MARKERS = Action(
    "removed {count} replay marker{s}", "a spin loop runs as often as it was recorded"
)
_REGISTERS = Action("removed the UR and predicate operands of {count} line{s}")


class UnsupportedFormat(Rule):
    """The release cannot read this container or this layout of lines.

    Release 1.2 reads neither xz nor the lineinfo column. `.tracez`, `cluster` lines, replay markers
    and `UR` operands need 2.0. And 2.0 needs its own tracer for Hopper's instructions: register
    values for `SYNCS`, the commit flag for GMMA, and the TMA form.
    """

    name = "unsupported-format"
    kind = "fit"
    repair = (
        "With `--sim`, makes the changes that lose nothing that release would read: another "
        "container, and no lineinfo column, cluster lines, replay markers or `UR` operands."
    )

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        for cause in format_causes(kernel):
            at = Place(kernel.header.line_of("enable lineinfo") if cause == "lineinfo" else None)
            at = body_of(kernel).anomalies["cluster"].place if cause == "cluster-lines" else at
            yield Problem(_WHOLE_FILE[cause], at, cure=REPAIR, cause=cause)

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base.startswith("REPLAY_"):
            yield Problem("a replay marker", cure=REPAIR, cause="replay-marker")
            if dialect.lineinfo:
                message = "a replay marker, which lacks the lineinfo column of the other lines"
                yield Problem(message, cure=REPAIR, cause="marker-without-line")
        if shape.special_registers:
            message = f"{shape.opcode} has a UR or predicate operand"
            yield Problem(message, cure=REPAIR, cause="special-register")
        if shape.base == "SYNCS" and not (shape.has_values and shape.sources):
            yield Problem(f"{shape.opcode} has no register values{_RETRACE}", cause="no-values")
        elif not dialect.hopper and ("GMMA" in shape.base or address_need(shape.base) == "tma"):
            message = f"{shape.opcode} is in the layout from before 2.0{_RETRACE}"
            yield Problem(message, cause="old-hopper-line", subject=shape.base)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        causes = [cause for cause in format_causes(kernel) if self.target.trips_on(cause)]
        header = kernel.header
        if "xz" in causes or "tracez" in causes:
            plain = self.target.trips_on("xz")
            action = Action(f"wrote {{count}} kernel{{s}} as {'plain text' if plain else 'xz'}")
            yield Edit(0, 0, action=action, container="text" if plain else "xz")
        misread_markers = self.target.trips_on(
            "marker-without-line"
        ) and "lineinfo" in format_causes(kernel)
        if "lineinfo" in causes or (misread_markers and kernel.shapes(_is_marker)):
            yield from self._without_lineinfo(kernel)
        elif "cluster-lines" in causes:
            action = Action("removed {count} cluster line{s}")
            yield from substitute_all(kernel, len(header.text), rb"^cluster .*\n", b"", action)

    def _without_lineinfo(self, kernel: Kernel) -> Iterator[Edit]:
        header, action = kernel.header, Action("removed the lineinfo column from {count} line{s}")
        yield Edit(0, len(header.text), header.with_values({"enable lineinfo": "0"}), action, 0)
        pattern = (
            rb"^((?:\d+ +){%d})(?!0000 ffffffff 0 REPLAY_)\d+[ \t]+" % header.tracer.id_columns
        )
        yield from substitute_all(kernel, len(header.text), pattern, rb"\1", action)

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if not self.target.trips_on("special-register"):
            return ()
        return fix_lines(warp, kernel, b"", _for_older_release)


def _is_marker(shape: Shape) -> bool:
    return shape.base.startswith("REPLAY_")


def _for_older_release(line: Instruction) -> Edit | None:
    if b" U" not in line.text and b" P" not in line.text and b"REPLAY_" not in line.text:
        return None
    if line.base.startswith("REPLAY_"):
        return Edit.removing(line, _MARKERS)
    destinations, sources = (
        [register for register in registers if register[0] == "R"]
        for registers in (line.destinations, line.sources)
    )
    if (destinations, sources) == (line.destinations, line.sources):
        return None
    return Edit.replacing(line, line.with_registers(destinations, sources), _REGISTERS)
