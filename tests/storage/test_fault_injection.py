"""A kill, a full disk and an I/O error at each file operation of each command that writes.

`pytest tests/storage/test_fault_injection.py -rP` prints how many fault points each case tried.
"""

import io
import os
import re
import shutil
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import traces
from tests.support.faults import KILLED, Disk, crashed_run, raw_run, without_hard_links
from tests.support.traces import FAULTY, VALID, VALID_WARP
from tracefix import api
from tracefix.api import TracefixError

pytestmark = pytest.mark.usefixtures("quick_writes")
PASSING = re.compile(r"/tmp/|\.jsonl$|/lock$|/owner$")
TEMP_FILE = re.compile(r"[0-9a-f]{24}$")
VARYING = re.compile(rb'"(started|run|pid|start_time|ctime_ns)": [^,}]*')


class Case(NamedTuple):
    make: Callable[[Path], object]
    # Given the trace folder and the output folder.
    run: Callable[[Path, Path], object]
    has_output: bool = False


def two_kernels(path):
    traces.folder(path, FAULTY, VALID)
    (path / "stats.csv").write_text("kernel id, kernel mangled name\n")


def raw_with_truncated_list(path):
    (raw_run(path) / "kernelslist.g").write_text("kernel-1.tr")


def two_lists(path):
    """Kernels that are large enough to be converted and deleted one at a time."""
    traces.folder(path, *[traces.kernel([[VALID_WARP] * 4] * 2, number=n) for n in (1, 2)])
    (path / "short.g").write_text("kernel-2.traceg\n")


def converted(path):
    two_kernels(path)
    api.convert(path, to="xz")


def repaired(path):
    api.repair(crashed_run(path))


def repaired_and_edited(path):
    repaired(path)
    (path / "kernel-1.traceg").write_bytes(VALID + b"\n")
    (path / "kernel-3.traceg").write_bytes(VALID + b"\n\n")


CASES = {
    "repair": Case(crashed_run, lambda path, _: api.repair(path)),
    "repair-one-file": Case(two_kernels, lambda path, _: api.repair(path / "kernel-1.traceg")),
    "repair-raw": Case(raw_run, lambda path, _: api.repair(path)),
    "repair-o": Case(crashed_run, lambda path, out: api.repair(path, output=out), True),
    "repair-o-no-backup": Case(
        two_kernels, lambda path, out: api.repair(path, output=out, backup=False), True
    ),
    "repair-no-backup": Case(crashed_run, lambda path, _: api.repair(path, backup=False)),
    "process": Case(raw_with_truncated_list, lambda path, _: api.process(path)),
    "process-o": Case(raw_run, lambda path, out: api.process(path, output=out), True),
    "process-delete-raw": Case(raw_run, lambda path, _: api.process(path, delete_raw=True)),
    "process-spilling": Case(
        partial(raw_run, lines=20), lambda path, _: api.process(path, memory="1K")
    ),
    "select": Case(two_kernels, lambda path, out: api.select(path, out, unique=True), True),
    "select-reproduce": Case(
        two_kernels, lambda path, out: api.select(path, out, reproduce="post-exit"), True
    ),
    "convert": Case(two_kernels, lambda path, out: api.convert(path, out, to="tracez"), True),
    "convert-in-place": Case(two_lists, lambda path, _: api.convert(path, to="xz")),
    "convert-no-backup": Case(two_lists, lambda path, _: api.convert(path, to="xz", backup=False)),
    "undo-convert": Case(converted, lambda path, _: api.undo(path)),
    "undo": Case(repaired, lambda path, _: api.undo(path)),
    "undo-edited": Case(repaired_and_edited, lambda path, _: api.undo(path)),
}
# Those that save an original, for which they try a hard link first.
REPLACING = ["repair", "repair-one-file", "process"]
# Those that remove each kernel once it is there under another name.
CONVERTING = ["convert-in-place", "convert-no-backup"]


def contents(root):
    """Each file's bytes by name, and None for each folder."""
    found = {}
    for parent, folders, files in os.walk(root):
        prefix = parent.removeprefix(str(root)) + "/"
        found |= dict.fromkeys(prefix + name for name in folders)
        for name in files:
            with io.FileIO(f"{parent}/{name}") as file:
                found[prefix + name] = file.read()
    return found


def visible(files):
    return {
        name: data for name, data in files.items() if data is not None and ".tracefix" not in name
    }


def kept(files):
    """What is under a final name or among the backups."""
    return {data for name, data in files.items() if not PASSING.search(name)} - {None}


def kernels_of(lines):
    return [line for line in lines if line.startswith("kernel")]


class Trial:
    """One case, run again and again on fresh copies of its folder."""

    def __init__(self, name, tmp_path):
        self.name, self.case, self.root = name, CASES[name], tmp_path / "root"
        self.path, self.out = self.root / "traces", self.root / "out"
        self.case.make(self.path)
        self.before = contents(self.root)
        self.run()
        self.after = contents(self.root)
        assert visible(self.after) != visible(self.before)
        self._recovered = set()

    def run(self):
        return self.case.run(self.path, self.out)

    def attempt(self, fault=None, at=None):
        shutil.rmtree(self.root)
        self.root.mkdir()
        for name, data in self.before.items():
            if data is None:
                os.mkdir(f"{self.root}{name}")
            else:
                with io.FileIO(f"{self.root}{name}", "w") as file:
                    file.write(data)
        return Disk(fault, at).run(self.run)

    def assert_survives(self, fault, at):
        outcome, now = self.attempt(fault, at), contents(self.root)
        if fault == "kill":
            assert outcome == KILLED
        elif not isinstance(outcome, TracefixError):
            assert visible(now) == visible(self.after), "a failure passed in silence"
        elif not self.name.startswith(("undo", "process-delete-raw", *CONVERTING)):
            assert visible(now).keys() >= visible(self.before).keys()
        self._assert_nothing_lost(now)
        if self.name in CONVERTING:
            self._assert_lists_name_the_same_texts()
        # Many faults leave the same files behind, and one recovery from those is enough.
        state = frozenset(
            (TEMP_FILE.sub("", name), data and VARYING.sub(b"", data)) for name, data in now.items()
        )
        if state not in self._recovered:
            self._recovered.add(state)
            self._assert_finishes()
            self._assert_undone()

    def _assert_lists_name_the_same_texts(self):
        for listing in self.path.glob("*.g"):
            kernels = self.before[f"/traces/{listing.name}"].decode().split()
            assert [
                traces.text_of(self.path / name) for name in kernels_of(listing.read_text().split())
            ] == [self.before[f"/traces/{name}"] for name in kernels_of(kernels)]

    def _assert_nothing_lost(self, now):
        if self.name == "convert-no-backup":
            return  # Its list has versions in between. What they name is compared instead.
        for name, data in visible(now).items():
            assert data in (self.before.get(name), self.after.get(name)), f"{name} is half done"
        for name, data in visible(self.before).items():
            if data not in kept(now):
                # What the command was asked to discard may go, once its successor is in place.
                assert data not in kept(self.after), f"{name} is lost"
                successor = name + "g" if name.endswith(".trace") else name
                assert now.get(successor) == self.after.get(successor), f"{name} went too early"

    def _assert_finishes(self):
        # A fault while clearing up comes after the job is done, and a done output is refused.
        if not list(self.out.glob(".tracefix/*/journal.jsonl")):
            self.run()
        now = contents(self.root)
        assert visible(now) == visible(self.after)
        assert kept(now) >= kept(self.after)

    def _assert_undone(self):
        if self.name == "process-delete-raw":
            with pytest.raises(TracefixError, match="only copy"):
                api.undo(self.path)
        else:
            api.undo(self.out if self.case.has_output else self.path)
        now = contents(self.root)
        now.pop("/out", None)
        if self.name.startswith(("undo", "process-delete-raw", "repair-no-backup", "convert-no")):
            assert visible(now) == visible(self.after)
        else:
            assert now == self.before


@pytest.mark.parametrize(
    ("name", "links"),
    [*((name, "links") for name in CASES), *((name, "no-links") for name in REPLACING)],
)
def test_fault_at_each_step(name, links, tmp_path, monkeypatch):
    if links == "no-links":
        monkeypatch.setattr(os, "link", without_hard_links)
    trial = Trial(name, tmp_path)
    points = list(product(enumerate(trial.attempt(), 1), ["kill", "ENOSPC", "EIO"]))
    assert len(points) > 30
    for (at, step), fault in points:
        try:
            trial.assert_survives(fault, at)
        except BaseException as error:
            error.add_note(f"after {fault} at step {at}: {step}")
            raise
    print(f"fault points: {len(points)}")


@pytest.mark.parametrize(
    ("name", "links"), [("repair", "links"), ("repair", "no-links"), ("convert-in-place", "links")]
)
def test_undo_straight_after_a_kill(name, links, tmp_path, monkeypatch):
    if links == "no-links":
        monkeypatch.setattr(os, "link", without_hard_links)
    trial = Trial(name, tmp_path)
    steps = trial.attempt()
    for at, step in enumerate(steps, 1):
        assert trial.attempt("kill", at) == KILLED
        api.undo(trial.path)
        assert contents(trial.root) == trial.before, step
    print(f"fault points: {len(steps)}")


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("undo")])
def test_order_of_syncs_would_survive_a_power_failure(name, tmp_path):
    trial = Trial(name, tmp_path)
    unsynced = set()
    for operation, path, *others in trial.attempt():
        target = others[0] if others else path
        if operation == "fsync":
            unsynced.discard(path)
        elif operation in ("write", "sendfile") and not path.endswith("/owner"):
            unsynced.add(path)
        elif operation == "rename":
            assert path not in unsynced
        is_final = operation in ("rename", "unlink") and os.path.isabs(target)
        if is_final and ".tracefix" not in target:
            # The journal, the backups' names and, before a deletion, the outputs' names.
            waiting = {each for each in unsynced if "/tmp/" not in each.removeprefix(str(tmp_path))}
            assert waiting <= ({os.path.dirname(target)} if operation == "rename" else set())
        if operation in ("rename", "link") and not target.endswith("journal.jsonl"):
            unsynced.add(os.path.dirname(target))
    assert str(trial.out if trial.case.has_output else trial.path) not in unsynced
