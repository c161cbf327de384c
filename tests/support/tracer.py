"""A stand-in for the tracer, which replays a captured raw set in the real order of writes.

For each launch it opens the kernel's file (through a real `xz` if the set is compressed), lists it,
starts its statistics row, writes the lines through a buffer, completes the row, and only then
flushes and closes the file. The files of a CUDA graph stay open to the end.
"""

import lzma
import multiprocessing
import os
import random
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

STDIO_BUFFER = 4096
# A row's file name, its first ten fields, and its counts if it was finished.
_ROW = re.compile(r"((kernel-[^,]+), (?:[^,]+, ){9})(-?\d+,-?\d+\n)?")


def start(function, *arguments, **keywords):
    """Run a function in a forked process, and return that."""
    process = multiprocessing.get_context("fork").Process(
        target=function, args=arguments, kwargs=keywords, daemon=True
    )
    process.start()
    return process


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def raw_files(folder):
    return [*folder.glob("*.trace"), *folder.glob("*.trace.xz")]


@dataclass
class Tracer:
    source: Path
    folder: Path
    # Gets a hard link to each raw file, so that it has all that was written, whatever is deleted.
    witness: Path
    seed: int = 0
    # The mean pause between two writes, in seconds.
    pause: float = 0.005
    # The chance of being killed at each write. Half of the time, `xz` is killed too.
    mortality: float = 0
    # Called with the name of each kernel, once its row is complete and its file is not.
    before_close: object = None

    def run(self):
        """Replay the set. This must be a process of its own."""
        os.setsid()
        self._random = random.Random(self.seed)
        self._open_files = []
        self._step(can_die=False)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.witness.mkdir(parents=True)
        for raw_list in sorted(self.source.glob("kernelslist*")):
            if raw_list.suffix != ".g":
                self._replay_context(raw_list.name)
        for file in self._open_files:
            file.close()

    def what_was_traced(self):
        """Return a folder with all that the tracer wrote. It must have ended."""
        for pattern in ("kernelslist*", "stats*"):
            for file in self.folder.glob(pattern):
                if file.suffix != ".g":
                    shutil.copy(file, self.witness)
        return self.witness

    def _replay_context(self, raw_list):
        statistics = raw_list.replace("kernelslist_", "stats_").replace("kernelslist", "stats.csv")
        entries = (self.source / raw_list).read_text().splitlines(keepends=True)
        rows = (self.source / statistics).read_text()
        (self.folder / raw_list).write_text("")
        (self.folder / statistics).write_text(rows[: rows.index("kernel-")])
        for row_start, name, counts in _ROW.findall(rows):
            if f"{name}\n" not in entries:
                self._append(statistics, row_start)
                self._append(statistics, counts)
                continue
            while (entry := entries.pop(0)) != f"{name}\n":
                self._append(raw_list, entry)
            file, xz = self._open(name)
            self._append(raw_list, entry)
            self._append(statistics, row_start)
            tail = self._write_full_buffers(file, name)
            if not counts:
                file.write(tail)
                self._open_files.append(file)
                continue
            self._append(statistics, counts)
            self._close(name, file, tail, xz)
        for entry in entries:
            self._append(raw_list, entry)

    def _open(self, name):
        file = open(self.folder / name, "wb")  # noqa: SIM115
        os.link(self.folder / name, self.witness / name)
        if not name.endswith(".xz"):
            return file, None
        # The delay lets `xz` outlive the row, the pipe, and sometimes the tracer.
        command = f"sleep {self._random.expovariate(1 / self.pause):.3f}; exec xz -1 -T0"
        with file:
            xz = subprocess.Popen(["sh", "-c", command], stdin=subprocess.PIPE, stdout=file)
        return xz.stdin, xz

    def _write_full_buffers(self, file, name):
        """Write a kernel in a few pieces, and return what would be left in the stdio buffer."""
        text = (self.source / name).read_bytes()
        if name.endswith(".xz"):
            text = lzma.LZMADecompressor().decompress(text)
        buffers = len(text) // STDIO_BUFFER
        written = 0
        for end in sorted([buffers, *(self._random.randint(0, buffers) for _ in range(2))]):
            file.write(text[written : end * STDIO_BUFFER])
            file.flush()
            written = end * STDIO_BUFFER
            self._step()
        return text[written:]

    def _close(self, name, file, tail, xz):
        if self.before_close:
            self.before_close(name)
        file.write(tail)
        assert os.path.samefile(self.folder / name, self.witness / name)
        file.close()
        if xz and self._random.random() < 0.5:
            xz.wait()
        self._step()

    def _append(self, name, text):
        with open(self.folder / name, "a") as file:
            file.write(text)
        self._step()

    def _step(self, can_die=True):
        time.sleep(self._random.expovariate(1 / self.pause))
        if can_die and self._random.random() < self.mortality:
            kill = self._random.choice([os.kill, os.killpg])
            kill(os.getpid(), signal.SIGKILL)
