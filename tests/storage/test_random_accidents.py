"""Random sequences of commands and accidents, in which no command may lose a kernel.

Every kernel of every run has other addresses, and the test knows which texts can be made from
which. For a long run: TRACEFIX_STEPS=20000 pytest tests/storage/test_random_accidents.py -rP
"""

import lzma
import os
import shutil
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.faults import KILLED, Disk, without_hard_links
from tests.support.traces import kernel, raw_kernel
from tests.support.tracing_runs import blocks_of, post_process, replace_folder, trace
from tracefix import api
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import CorruptContainerError

STEPS = int(os.environ.get("TRACEFIX_STEPS", 1200))
KERNELS = 2
MAX_FOLDERS = 4
# Shrinking a sequence takes many minutes, and they are short enough to read.
BATCH = settings(max_examples=25, stateful_step_count=25, phases=[Phase.generate])

numbers = st.integers(0, 99)
# Most commands run to their end. The others are killed at that file operation.
kills = st.none() | st.none() | st.integers(1, 70)
damages = st.sampled_from(["purge", "truncate", "rewrite"])
outcomes = Counter()


def repaired(text):
    return text.replace(b"0010 ffffffff 0 EXIT", b"0010 fffffffe 0 EXIT")


def text_in(path):
    """Return a kernel file's text, or its bytes if they are no intact container."""
    try:
        with open_stream(path, "text") as text:
            return b"".join(text.chunks())
    except (CorruptContainerError, lzma.LZMAError):
        return path.read_bytes()


def is_half_saved(file, folder):
    """Return whether a kill left a kernel of the folder among the backups, not yet replaced."""
    if not (file.is_relative_to(folder) and (file.parent.parent / "unfinished.jsonl").exists()):
        return False
    kernel = folder / file.name.partition("-")[2]
    return not kernel.exists() or kernel.samefile(file)


class Accidents(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(mkdtemp())
        self.runs = 0
        self.numbers = count()
        # For each text that is known, the texts that can be made from it, itself included.
        self.products = {}
        self.patch = pytest.MonkeyPatch()

    def teardown(self):
        self.patch.undo()
        shutil.rmtree(self.root)

    def new_run(self):
        self.runs += 1
        for number in range(1, KERNELS + 1):
            blocks = blocks_of(self.runs, number)
            grouped, first_block = kernel(blocks, number=number), kernel(blocks[:1], number=number)
            self.products[repaired(first_block)] = {repaired(first_block)}
            self.products[first_block] = {first_block, repaired(first_block)}
            self.products[repaired(grouped)] = {repaired(grouped), repaired(first_block)}
            self.products[grouped] = {grouped, repaired(grouped), *self.products[first_block]}
            raw = raw_kernel(blocks, number=number)
            self.products[raw] = {raw, *self.products[grouped]}
        return self.runs

    def kernel_files(self):
        """Return the regular files that hold kernels, backups included, except temporary files."""
        return [
            path
            for parent, _, names in sorted(os.walk(self.root))
            for path in map(Path(parent).joinpath, sorted(names))
            if ".trace" in path.name and not path.is_symlink() and path.parent.name != "tmp"
        ]

    def recoverable(self, files):
        texts = set(map(text_in, files))
        return texts.union(*(self.products.get(text, ()) for text in texts))

    def folders(self):
        return sorted(path for path in self.root.iterdir() if os.path.isdir(path))

    def backups(self):
        return [path for path in self.kernel_files() if ".tracefix" in path.parts]

    def has_journal(self):
        return any(self.root.glob("*/.tracefix/0*"))

    def existing(self, number):
        """Return one of the folders, counting from the newest."""
        folders = self.folders() or [self.root / "absent"]
        return folders[-1 - number % len(folders)]

    def destination(self, number):
        """Return a new path most of the time, since a command refuses most that are taken."""
        if number % 4 == 3 or len(self.folders()) >= MAX_FOLDERS:
            return self.existing(number // 4)
        return self.root / f"folder-{next(self.numbers):03}"

    def command(self, name, function, kill, may_discard=lambda path: False):
        files = self.kernel_files()
        must_stay = {text_in(path): path for path in files if not may_discard(path)}
        outcome = Disk("kill" if kill else None, kill).run(function)
        if isinstance(outcome, Exception) and not isinstance(outcome, api.TracefixError):
            raise outcome
        state = "killed" if outcome == KILLED else "done" if type(outcome) is list else "refused"
        outcomes[f"{name}, {state}"] += 1
        left = self.recoverable(self.kernel_files())
        assert [path for text, path in must_stay.items() if text not in left] == []

    def accident(self, name, function):
        outcomes[name] += 1
        with suppress(OSError):  # A user's command may fail too, say for lack of the file.
            function()

    @initialize(is_raw=st.booleans(), has_hard_links=st.booleans(), is_in_place=st.booleans())
    def trace_and_repair(self, is_raw, has_hard_links, is_in_place):
        """Every sequence starts with something to undo."""
        self.link = os.link
        if not has_hard_links:
            self.patch.setattr(os, "link", without_hard_links)
        (trace if is_raw else post_process)(self.destination(0), self.new_run(), KERNELS)
        api.repair(self.existing(0), output=None if is_in_place else self.destination(0))

    # Commands

    @rule(source=numbers, backup=st.sampled_from([True, True, True, False]), kill=kills)
    def repair(self, source, backup, kill):
        path = self.existing(source)

        def may_discard(file):
            is_replaceable = file.parent == path.resolve() and file.suffix != ".trace"
            return not backup and (is_replaceable or is_half_saved(file, path.resolve()))

        name = "repair" if backup else "repair --no-backup"
        self.command(name, lambda: api.repair(path, backup=backup), kill, may_discard)

    @rule(source=numbers, output=st.none() | numbers, delete_raw=st.booleans(), kill=kills)
    def process(self, source, output, delete_raw, kill):
        path, output = self.existing(source), None if output is None else self.destination(output)
        raw = [text_in(file) for file in self.kernel_files() if file.suffix == ".trace"]
        self.command(
            "process --delete-raw" if delete_raw else "process",
            lambda: api.process(path, output=output, delete_raw=delete_raw),
            kill,
            lambda file: delete_raw and file.parent == path.resolve() and file.suffix == ".trace",
        )
        # Even a raw file that may go must leave its grouped text behind.
        left = self.recoverable(self.kernel_files())
        assert all(self.products.get(text, {text}) - left <= {text} for text in raw)

    @rule(
        source=numbers,
        output=numbers,
        how=st.sampled_from(["repair", "select", "blocks", "text", "xz", "tracez"]),
        kill=kills,
    )
    def write_output(self, source, output, how, kill):
        path, output = self.existing(source), self.destination(output)
        if how == "repair":
            self.command("repair -o", lambda: api.repair(path, output=output), kill)
        elif how in ("select", "blocks"):
            blocks = 1 if how == "blocks" else None
            self.command("select", lambda: api.select(path, output, blocks=blocks), kill)
        else:
            self.command("convert", lambda: api.convert(path, output, to=how), kill)

    @rule(
        source=numbers,
        to=st.sampled_from(["text", "xz", "tracez"]),
        backup=st.booleans(),
        kill=kills,
    )
    def convert_in_place(self, source, to, backup, kill):
        path = self.existing(source)
        self.command("convert in place", lambda: api.convert(path, to=to, backup=backup), kill)

    @precondition(has_journal)
    @rule(place=numbers, kill=kills)
    def undo(self, place, kill):
        self.command("undo", lambda: api.undo(self.existing(place)), kill)

    @precondition(has_journal)
    @rule(last=st.booleans(), kill=kills)
    def undo_in_tree(self, last, kill):
        keywords = {"last": True} if last else {}
        self.command(
            "undo --last" if last else "undo", lambda: api.undo(self.root, **keywords), kill
        )

    @precondition(has_journal)
    @rule(place=numbers, kill=kills)
    def clean(self, place, kill):
        path = self.existing(place)
        self.command(
            "clean",
            lambda: api.clean(path),
            kill,
            lambda file: file.is_relative_to(path.resolve() / ".tracefix"),
        )

    # Accidents

    @rule(
        source=numbers, destination=numbers, how=st.sampled_from(["mv", "cp -a", "cp -al", "ln -s"])
    )
    def copy_or_move(self, source, destination, how):
        path, target = self.existing(source), self.destination(destination)
        copy = {"cp -a": shutil.copy2, "cp -al": self.link, "ln -s": os.symlink}.get(how)
        if copy:
            self.accident(how, lambda: shutil.copytree(path, target, True, copy_function=copy))
        else:
            self.accident(how, lambda: path.rename(target))

    @precondition(lambda self: len(self.folders()) > 1)
    @rule(source=numbers, output=numbers, how=st.sampled_from(["mv", "link", "file links"]))
    def swap(self, source, output, how):
        path, output = self.existing(output + 1 + source % 2), self.existing(output)

        def put_output_in_place_of_source():
            if how == "mv":
                replace_folder(path, output)
            elif how == "link":
                shutil.rmtree(path)
                path.symlink_to(output.name)
            else:
                for file in output.glob("kernel*"):
                    (path / file.name).unlink(missing_ok=True)
                    (path / file.name).symlink_to(f"../{output.name}/{file.name}")

        if path.resolve() != output.resolve():
            self.accident(f"swap by {how}", put_output_in_place_of_source)

    @rule(place=numbers, how=st.sampled_from(["raw", "grouped", "crashed"]))
    def trace_again(self, place, how):
        path, run = self.existing(place), self.new_run()

        def run_the_tracer():
            (post_process if how == "grouped" else trace)(path, run, KERNELS)
            if how == "crashed":
                os.truncate(path / f"kernel-{KERNELS}.trace", 600)

        self.accident(f"trace again, {how}", run_the_tracer)

    def damage(self, files, which, how, kind):
        path, text = files[which % len(files)], kernel(blocks_of(self.new_run(), 1))
        actions = {
            "purge": path.unlink,
            "truncate": lambda: os.truncate(path, 100),
            "rewrite": lambda: path.write_bytes(text),
        }
        self.accident(f"{how} a {kind}", actions[how])

    @precondition(backups)
    @rule(which=numbers, how=damages)
    def damage_a_backup(self, which, how):
        self.damage(self.backups(), which, how, "backup")

    @precondition(kernel_files)
    @rule(which=numbers, how=damages)
    def damage_a_kernel(self, which, how):
        self.damage(self.kernel_files(), which, how, "kernel")


def test_no_command_makes_a_kernel_unrecoverable(quick_writes):
    batch = 0
    while outcomes.total() < STEPS:
        batch += 1
        machine = seed(batch)(lambda: Accidents())
        run_state_machine_as_test(machine, settings=BATCH)
    print(f"{outcomes.total():,} steps", *sorted(outcomes.items()), sep="\n")
    assert outcomes["undo, done"] and outcomes["undo, refused"] and outcomes["repair, killed"]
