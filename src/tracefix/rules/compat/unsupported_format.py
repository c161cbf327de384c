import re
from collections.abc import Iterable, Iterator

from tracefix.findings import Severity
from tracefix.rules._line_edits import fix_lines, substitute_in_body
from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.compat.unsupported_variant import NO_REGISTER_VALUES, is_modelled_syncs
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import added_exit
from tracefix.simulators import messages
from tracefix.simulators.opcodes import address_need, is_replay_marker
from tracefix.simulators.releases import before, not_reading, reading, release_names, since
from tracefix.simulators.symptoms import (
    CANNOT_READ_TRACEZ,
    CANNOT_READ_XZ,
    WRONG_RESULTS,
    Cause,
    fails,
    harmless,
    may_fail,
    silently,
)
from tracefix.simulators.target import layout_features
from tracefix.trace import markers
from tracefix.trace.containers import CONTAINERS
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Shape, Warp
from tracefix.trace.tracers import VERSION_WITH_VALUES, tracer_of

_CAUSE_BY_CONTAINER = {"xz": "xz", "tracez": "tracez"}
_TRACE_AGAIN = "trace again with the 2.0 tracer"
_REMOVED_MARKERS = Action(
    "removed {count} replay marker{s}", "a spin loop runs as many times as it was recorded"
)
_RESTORED_EXIT = Action("wrote {count} EXIT{s} that the tracer left out of an open replay region")
_REMOVED_REGISTERS = Action("removed the UR and predicate operands of {count} line{s}")
_REMOVED_LINEINFO = Action("removed the lineinfo column from {count} line{s}")


class UnsupportedFormat(BuiltInRule):
    """The release cannot read this container or this layout of lines.

    Release 1.2 reads neither xz nor the lineinfo column. `.tracez`, `cluster` lines, replay markers
    and `UR` operands need release 2.0. That release in turn needs its own tracer for Hopper's
    instructions: register values for `SYNCS`, the commit flag for GMMA, and the TMA addresses.
    That tracer leaves out the register values if it runs with `ALLOW_REG_VAL_TRACING=0`.
    """

    name = "unsupported-format"
    kind = "fit"
    example = """
        cluster id = 0,0,0                        <- only release 2.0 reads this
        0010 ffffffff 1 R2 IADD3 2 UR4 R1 0       <- and UR4
    """
    repair = (
        "With `--sim`, makes the changes that lose nothing that the release would read: it changes "
        "the container, and removes the lineinfo column, cluster lines, replay markers and `UR` "
        "operands. A warp that ends in an open replay region gets the EXIT that was left out."
    )
    causes = (
        Cause("xz", CANNOT_READ_XZ, harmless(reading("xz"))),
        Cause("tracez", *CANNOT_READ_TRACEZ, harmless(reading("tracez"))),
        Cause(
            "lineinfo",
            fails(
                not_reading("lineinfo"),
                messages.TOO_MANY_SOURCES,
                messages.TOO_MANY_DESTINATIONS,
                messages.SEGFAULT,
            ),
            harmless(reading("lineinfo")),
        ),
        Cause(
            "cluster-lines",
            fails(not_reading("cluster-lines"), messages.OUT_OF_RANGE),
            harmless(reading("cluster-lines")),
        ),
        Cause(
            "replay-marker",
            fails(not_reading("replay-markers"), *messages.UNDEFINED_INSTRUCTION),
            harmless(reading("replay-markers")),
        ),
        Cause(
            "marker-without-line",
            harmless(not_reading("replay-markers")),
            fails(reading("replay-markers"), messages.SEGFAULT),
        ),
        Cause(
            "special-register",
            silently(not_reading("special-registers"), WRONG_RESULTS),
            harmless(reading("special-registers")),
        ),
        Cause(
            "old-hopper-line",
            harmless(before("2.0")),
            may_fail(since("2.0"), messages.UNSUPPORTED_ADDRESS_MODE, otherwise=WRONG_RESULTS),
        ),
        Cause(
            "no-values",
            harmless(before("2.0")),
            fails(since("2.0"), NO_REGISTER_VALUES),
        ),
    )
    policy = Policy.USES_SUMMARY_ONLY | Policy.UNSUPPORTED_INPUT

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        container, features = CONTAINERS[kernel.text.container], layout_features(kernel)
        releases = self.target.all_releases
        if lacking := [release for release in releases if not release.reads(container.name)]:
            yield Problem(
                f"the file is {container.description}, which the simulator cannot read",
                fix=REPAIR,
                cause=_CAUSE_BY_CONTAINER.get(container.name),
                releases=release_names(lacking),
            )
        if "lineinfo" in features:
            place = Place(kernel.header.line_of("enable lineinfo"))
            yield Problem("the lines have the lineinfo column", place, fix=REPAIR, cause="lineinfo")
        if "cluster-lines" in features:
            message = "the thread blocks have the 'cluster' lines of release 2.0"
            place = kernel.body.anomalies["cluster"].place
            yield Problem(message, place, fix=REPAIR, cause="cluster-lines")

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if is_replay_marker(shape.base):
            yield Problem("this line is a replay marker", fix=REPAIR, cause="replay-marker")
            if dialect.lineinfo:
                message = "this replay marker lacks the lineinfo column that the other lines have"
                yield Problem(message, fix=REPAIR, cause="marker-without-line")
        if shape.special_registers:
            message = f"{shape.opcode} has a UR or predicate operand"
            yield Problem(message, fix=REPAIR, cause="special-register")
        if is_modelled_syncs(shape) and not (shape.has_values and shape.sources):
            message = f"{shape.opcode} has no register values: {_TRACE_AGAIN}"
            if dialect.hopper and dialect.tracer_version < VERSION_WITH_VALUES:
                message = (
                    f"{shape.opcode} has no register values, because the tracer ran with "
                    "ALLOW_REG_VAL_TRACING=0: trace again without that setting"
                )
            yield Problem(message, cause="no-values")
        elif _lacks_hopper_operands(shape, dialect):
            message = f"{shape.opcode} lacks the fields that release 2.0 needs: {_TRACE_AGAIN}"
            yield Problem(message, cause="old-hopper-line", subject=shape.base)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        # Without --sim, the fixes would reduce the kernel to what every release reads.
        return severity == "error" and self.target.sim is not None

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if not self.target.all_read(kernel.text.container):
            # The table starts with plain text, so this is a compressed container if one will do.
            container = CONTAINERS[list(filter(self.target.all_read, CONTAINERS))[-1]]
            action = Action(f"wrote {{count}} kernel{{s}} as {container.description}")
            yield Edit(0, 0, action=action, container=container.name)
        # Two substitutions cannot share a pass, so cluster lines may wait for the next one.
        if self._must_remove_lineinfo(kernel):
            yield from _remove_lineinfo(kernel)
        elif "cluster-lines" in layout_features(kernel) and not self.target.all_read(
            "cluster-lines"
        ):
            action = Action("removed {count} cluster line{s}")
            yield from substitute_in_body(kernel, markers.CLUSTER_LINE, b"", action)

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if self.target.all_read("special-registers"):
            return
        yield from fix_lines(warp, kernel, _for_older_release)
        # Without the markers, nothing would show that the other lanes exit there too.
        for left_out in warp.exits[-1:]:
            if left_out.offset == left_out.end and not warp.damaged:
                yield added_exit(kernel, warp, left_out.mask)._replace(action=_RESTORED_EXIT)

    def _must_remove_lineinfo(self, kernel: Kernel) -> bool:
        if not kernel.layout.lineinfo:
            return False
        if not self.target.all_read("lineinfo"):
            return True
        reads_markers = any(release.reads("replay-markers") for release in self.target.releases)
        return reads_markers and bool(kernel.shapes(lambda shape: is_replay_marker(shape.base)))


def _lacks_hopper_operands(shape: Shape, dialect: Dialect) -> bool:
    needs_them = "GMMA" in shape.base or address_need(shape.base) == "tma"
    return needs_them and not tracer_of(dialect.tracer_version, dialect.hopper).has_hopper_operands


def _remove_lineinfo(kernel: Kernel) -> Iterator[Edit]:
    header = kernel.header
    text = header.with_values({"enable lineinfo": "0"})
    yield Edit(0, len(header.text), text, _REMOVED_LINEINFO, times=0)
    column = rb"(?m)^((?:\d+ +){%d})(?!0000 ffffffff 0 REPLAY_)\d+[ \t]+" % header.tracer.id_columns
    yield from substitute_in_body(kernel, re.compile(column), rb"\1", _REMOVED_LINEINFO)


def _for_older_release(line: Instruction) -> Edit | None:
    """Return the edit that removes a replay marker, or a line's UR and predicate operands."""
    # Most lines have none of these, and need not be parsed.
    if b" U" not in line.text and b" P" not in line.text and b"REPLAY_" not in line.text:
        return None
    if is_replay_marker(line.base):
        return Edit.removing(line, _REMOVED_MARKERS)
    destinations = [register for register in line.destinations if register.startswith("R")]
    sources = [register for register in line.sources if register.startswith("R")]
    if (destinations, sources) == (line.destinations, line.sources):
        return None
    return Edit.replacing(line, line.with_registers(destinations, sources), _REMOVED_REGISTERS)
