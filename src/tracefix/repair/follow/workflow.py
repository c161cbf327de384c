"""The workflow of `process --follow`.

While the tracer runs, each round groups the kernels that it has finished, and writes no list. The
end is a plain `process`, which need not read those kernels again.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NoReturn

from tracefix.config.options import RunOptions
from tracefix.errors import TracefixError
from tracefix.findings import Report
from tracefix.parallel.runner import Runner
from tracefix.repair.context import KernelResult
from tracefix.repair.follow.early_reports import EarlyReports
from tracefix.repair.follow.ending import Ending
from tracefix.repair.follow.watch import FolderWatch, RawFile, has_unfinished_launch
from tracefix.repair.process import (
    FolderProcessor,
    ProcessOptions,
    folders_to_process,
    why_left_off,
    with_suggestion,
)
from tracefix.repair.raw_deletion import WHY_KEPT
from tracefix.results import Result
from tracefix.storage.groupings import recorded_groupings
from tracefix.storage.lock import kernels_being_written, refuse_if_being_written
from tracefix.storage.output import Destination
from tracefix.storage.paths import is_below
from tracefix.trace import limits
from tracefix.trace.files import PathLike, read_small
from tracefix.trace.folder import Folder
from tracefix.trace.patterns import lazy_pattern
from tracefix.writing.following import FollowingPlan, OpenTransactions

POLL_SECONDS = 0.1
# Ctrl-C may have reached the tracer too. This is how long it and its `xz` get to end.
GRACE_SECONDS = 2.0
# Looking at a large folder takes a while, so the pause is at least this many times as long.
_PAUSE_PER_LOOK = 4
_POST_PROCESSOR = lazy_pattern(rb"(?m)^[^#\n]*post-traces-processing")


def follow_tracer(
    path: PathLike | None,
    output: PathLike | None,
    pid: int | None,
    options: ProcessOptions,
    on_report: Callable[[Report], None] | None,
    run_options: RunOptions,
) -> Result:
    """Process a folder or a tree while it is traced, and return the result of all of that."""
    if options.delete_raw and pid is None:
        raise TracefixError(
            "--follow --delete-raw needs --pid, and must run on the tracer's machine. "
            "From another machine, a file that is still being written can look finished"
        )
    if path is None:
        path = "." if Folder(Path()).raw_lists and not os.path.isdir("traces") else "traces"
    with Ending(pid) as ending, OpenTransactions() as transactions, ExitStack() as cleanup:
        plan = FollowingPlan("process", path, output, transactions=transactions)
        runner = Runner(
            [os.path.abspath(path)], max_jobs=options.limits.memory.max_sorters, **run_options
        )
        reports = EarlyReports(on_report, os.fspath(path))
        follower = _Follower(plan, options, partial(cleanup.enter_context, runner), reports)
        return follower.run(ending)


class _Follower:
    """One run of `process --follow`."""

    def __init__(
        self,
        plan: FollowingPlan,
        options: ProcessOptions,
        start_runner: Callable[[], Runner],
        reports: EarlyReports,
    ) -> None:
        self._plan, self._options, self._reports = plan, options, reports
        self._path = os.fspath(plan.path or "")
        self._start_runner = start_runner
        self._watches: defaultdict[Path, FolderWatch] = defaultdict(FolderWatch)
        self._read_groupings = cache(recorded_groupings)
        # What the rounds have done.
        self._so_far = Result()

    @cached_property
    def _runner(self) -> Runner:
        # It starts late, because a cluster's workers must be able to see the folder.
        return self._start_runner()

    def run(self, ending: Ending) -> Result:
        """Follow the tracer to its end, and then finish the folders."""
        if ending.has_program_ended:
            self._reports.notice(
                "no process",
                f"process {ending.pid} is not running on this machine, so there is no tracer to "
                "wait for",
            )
        elif not os.path.exists(self._path):
            self._reports.notice("waiting", f"waiting for {self._path}, which does not exist yet")
        while not (ending.is_interrupted or (ending.has_program_ended and self._is_quiet())):
            self._run_round(ending)
        if ending.is_interrupted:
            self._require_quiet(ending)
        result = self._finish(ending)
        if ending.is_program_running:
            result.report.notices.append(
                f"process {ending.pid} is still running. "
                "If it traces more kernels, run the command again to list them"
            )
        return result

    def _traced_folders(self) -> list[Folder]:
        """Return the folders that the tracer has started to write in."""
        if not os.path.exists(self._path):
            return []
        if not os.path.isdir(self._path):
            raise TracefixError(f"{self._path} is a file. --follow needs the path of a folder")
        folders = replace(self._plan).folders()
        return [
            folder for folder in folders if folder.raw_lists and is_below(folder.path, self._path)
        ]

    def _is_quiet(self, needs_complete_rows: bool = False) -> bool:
        """Return whether no kernel is being written.

        It looks twice, because the shell that runs `xz` opens the file after the tracer goes on.
        """
        for pause in (0, POLL_SECONDS):
            time.sleep(pause)
            for folder in self._traced_folders():
                if any(kernels_being_written(folder.absolute)):
                    return False
                if needs_complete_rows and has_unfinished_launch(folder):
                    return False
        return True

    def _require_quiet(self, ending: Ending) -> None:
        """Give the tracer a moment to end, and give up if it goes on."""
        deadline = time.monotonic() + GRACE_SECONDS
        while not self._is_quiet(needs_complete_rows=ending.is_program_running):
            if time.monotonic() >= deadline:
                self._give_up()
            time.sleep(POLL_SECONDS)

    def _give_up(self) -> NoReturn:
        """End as an interrupted command, because a list written now would only seem complete."""
        self._reports.notice(
            "unfinished", "the tracer is still running, so the kernel list is not written"
        )
        raise KeyboardInterrupt

    def _run_round(self, ending: Ending) -> None:
        """Group the kernels that are newly finished, and pause."""
        started = time.process_time()
        finished: list[tuple[Folder, list[RawFile]]] = []
        for folder in self._traced_folders():
            self._reports.statistics(folder)
            if raw_files := self._watches[folder.path].finished_kernels(folder):
                finished.append((folder, raw_files))
        pause = max(POLL_SECONDS, (time.process_time() - started) * _PAUSE_PER_LOOK)
        next_round = time.monotonic() + pause
        for folder, raw_files in finished:
            self._group(folder, raw_files)
        while time.monotonic() < next_round and not ending.is_interrupted:
            time.sleep(POLL_SECONDS / 2)

    def _group(self, folder: Folder, raw_files: list[RawFile]) -> None:
        def group_finished(folder: Folder, destination: Destination) -> None:
            self._refuse_before_post_processor(folder, destination)
            wanted = [raw.listed_name for raw in raw_files]
            processor = self._processor(folder, destination)
            results = processor.group_only(wanted, self._options, self._runner)
            self._so_far.changes += destination.result.changes
            self._so_far.written += destination.result.written
            target = Folder(destination.path) if destination.is_copy else folder
            for raw in raw_files:
                if result := results.get(raw.listed_name):
                    self._record(raw, result, folder, target)

        try:
            self._plan.run_without_report([folder], group_finished)
        except (TracefixError, FileNotFoundError):
            # Another tracing run may have begun. The next round tries again, and raises if not.
            if not any(raw.has_changed for raw in raw_files):
                raise

    def _record(self, raw: RawFile, result: KernelResult, folder: Folder, target: Folder) -> None:
        """Remember what became of a kernel that goes to `target`, and report what is new."""
        watch = self._watches[folder.path]
        if why := why_left_off(raw.listed_name, result, {}):
            watch.record(raw, result, None)
            if not raw.has_changed:
                self._reports.findings(folder, map(with_suggestion, why))
            return
        watch.record(raw, result, result.name and target.path_of(result.name))
        self._reports.findings(target, result.findings)
        if self._options.delete_raw and not raw.has_changed:
            kept = folder.path / os.path.basename(raw.path)
            self._reports.notice("kept", f"kept {kept}, so the disk may still fill. {WHY_KEPT}")

    def _processor(self, folder: Folder, destination: Destination) -> FolderProcessor:
        folder.retraced = self._watches[folder.path].retraced
        output = self._plan.output
        in_output = self._read_groupings(os.fspath(output)) if output else {}
        return FolderProcessor(folder, destination, self._path, in_output)

    def _finish(self, ending: Ending) -> Result:
        """Run a plain `process`, and add what the rounds have done to its result."""

        def finish_folder(folder: Folder, destination: Destination) -> None:
            # After Ctrl-C, a program that still runs may have launched another kernel by now.
            if ending.is_program_running and has_unfinished_launch(folder):
                self._give_up()
            # The script around a program that has just ended may only now start to post-process.
            if ending.was_program_running:
                self._refuse_before_post_processor(folder, destination)
            refuse_if_being_written(folder.absolute)
            done = self._watches[folder.path].results_that_hold()
            listed = self._processor(folder, destination).run(self._options, self._runner, done)
            # The result has the findings of the other kernels, but only a notice about these.
            findings = (finding for result in listed for finding in result.findings)
            self._reports.findings(Folder(destination.path), findings)

        self._read_groupings.cache_clear()
        plan = replace(self._plan)
        folders = folders_to_process(plan)
        result = plan.run(folders, finish_folder)
        plan.transactions.renew_snapshots()
        result.changes[:0] = self._so_far.changes
        result.written = list(dict.fromkeys([*self._so_far.written, *result.written]))
        return result

    def _refuse_before_post_processor(self, folder: Folder, destination: Destination) -> None:
        """Raise if the script that `run_hw_trace.py` writes would destroy the only copies."""
        if not self._options.delete_raw or destination.is_copy:
            return
        script = os.path.join(os.path.dirname(folder.absolute), "run.sh")
        with suppress(OSError):
            if _POST_PROCESSOR.search(read_small(script, limits.MIB)):
                raise TracefixError(
                    f"--delete-raw: {script} runs post-traces-processing after the tracer, which "
                    "would overwrite the grouped kernel of each deleted raw file. "
                    "Use -o DIR, or take that command out of the script"
                )
