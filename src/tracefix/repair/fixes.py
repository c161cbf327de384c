"""Applying the rules' fixes to a kernel, pass by pass, and verifying that they do no harm."""

from itertools import chain

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding, error_rules, errors
from tracefix.checker.plugins import PluginFailure
from tracefix.repair.edits import ChangeCounter, EditedStream, OverlappingEditsError
from tracefix.repair.marks import MarkedStream, mark_for, missing_marks
from tracefix.repair.planner import Planner
from tracefix.repair.workspace import Revision, Workspace
from tracefix.rules.base import RefusedError
from tracefix.rules.plugin_error import PluginError
from tracefix.rules.policy import Policy
from tracefix.trace import names
from tracefix.trace.containers.stream import ByteStream, EncodeError
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import read_trace_file
from tracefix.trace.tracer_stats import TracerStatsRow


def apply_fixes(start: Revision, workspace: Workspace) -> list[Revision]:
    """Return `start`, and then the kernel after each pass. If a pass fails, return only `start`."""
    name = start.file.name
    planner, revisions = Planner(workspace.fixing_rules, workspace.context.options), [start]
    try:
        while later := _next_pass(revisions[-1], planner, workspace):
            revisions.append(later)
        if marks := missing_marks(start, revisions[-1]):
            revisions.append(_with_marks(revisions[-1], marks, workspace))
    except PluginFailure as failure:
        finding = FileFinding.error(PluginError, name, str(failure))
        return [start._replace(findings=[*start.findings, finding])]
    except (EncodeError, OverlappingEditsError) as error:
        workspace.add_notice(f"{name} was not changed: {error}")
        return [start]
    return revisions


def _next_pass(revision: Revision, planner: Planner, workspace: Workspace) -> Revision | None:
    """Apply the first pass that has any edit. Return None if none has."""
    kernel = revision.file
    if not isinstance(kernel, Kernel):
        return None
    for make_edits in planner.passes(kernel, revision.findings):
        edits = make_edits()
        try:
            first = next(edits, None)
        except RefusedError as refusal:
            workspace.refuse(refusal.rule, kernel.name, str(refusal))
            continue
        if first is None:
            continue
        container = first.edit.container
        name = names.grouped_name(kernel.name, container) if container else kernel.name
        counter = ChangeCounter(name)
        text: ByteStream = EditedStream(
            kernel.text,
            container or kernel.text.container,
            first_edits=counter.counting(chain([first], edits)),
            make_edits=make_edits,
        )
        # The first edit usually shows the mark, which then needs no pass of its own.
        if mark := mark_for(first.rule, first.edit.action, changes_line_count=False):
            text = MarkedStream(text, [mark])
        later = _checked(name, text, kernel.row, workspace)
        return later._replace(changes=revision.changes + counter.changes)
    return None


def _with_marks(revision: Revision, marks: list[str], workspace: Workspace) -> Revision:
    file = revision.file
    marked = _checked(file.name, MarkedStream(file.text, marks), file.row, workspace)
    return marked._replace(changes=revision.changes)


def _checked(
    name: str, text: ByteStream, row: TracerStatsRow | None, workspace: Workspace
) -> Revision:
    if workspace.context.writes_files:
        return workspace.write(name, text.container, text.chunks(), row)
    # A dry run checks the edited text without storing it.
    file = read_trace_file(name, text, row)
    return Revision(file, workspace.engine.check(file), [])


def verified(revisions: list[Revision], workspace: Workspace) -> Revision:
    """Return the last revision, or the first if the fixes would add an error."""
    if len(revisions) > 1 and (added := _new_errors(revisions, workspace)):
        changes = revisions[-1].changes
        workspace.refuse(
            changes[-1].rule if changes else min(added),
            revisions[0].file.name,
            f"it was not changed, because the repair would add errors: {', '.join(sorted(added))}",
        )
        return revisions[0]
    return revisions[-1]


def _new_errors(revisions: list[Revision], workspace: Workspace) -> set[str]:
    """Return the rules that find more errors in the last revision than in the first."""
    before, after = _errors_of(revisions[0], workspace), _errors_of(revisions[-1], workspace)
    if errors(before, Policy.TRUNCATION):
        if still_incomplete := error_rules(after, Policy.STRUCTURAL):
            return still_incomplete
        # Truncation hides every other error, so compare with the first complete revision.
        later = (_errors_of(revision, workspace) for revision in revisions[1:])
        before = next(found for found in later if not errors(found, Policy.TRUNCATION))
    # A configuration can be judged only once the header is true.
    after = [finding for finding in after if not finding.has(Policy.JUDGES_HEADER)]
    counts_before = {finding.rule: finding.times for finding in before}
    added = {
        finding.rule for finding in after if finding.times > counts_before.get(finding.rule, -1)
    }
    # One incompatibility with a release may hide another, so those do not count as damage.
    return added - {
        rule.name for rule in workspace.engine.rules_including_disabled if rule.kind == "fit"
    }


def _errors_of(revision: Revision, workspace: Workspace) -> list[FileFinding]:
    """Return a revision's errors by all built-in rules, whatever the user's settings turn off."""
    verifier = engine_for(workspace.context.rule_config.for_verification())
    is_checked = verifier is workspace.engine
    return errors(revision.findings if is_checked else verifier.check(revision.file))
