"""A large kernel is read, written and synced in threads, which must hide no error or damage."""

import errno
import io
import json
import os
import re
import shutil
import threading

import pytest

from tests.support import traces
from tests.support.faults import KILLED, in_child
from tests.support.traces import POST_EXIT_WARP, VALID_WARP
from tracefix import api
from tracefix.errors import TracefixError
from tracefix.parallel.memory import MemoryBudget
from tracefix.parallel.runner import Runner
from tracefix.storage import staging
from tracefix.trace import limits
from tracefix.trace.containers import (
    CONTAINERS,
    open_stream,
    stream,
    threads,
    tracez_writer,
    write_container,
    xz,
)
from tracefix.trace.digests import digest_of

TEXT = traces.kernel([[VALID_WARP, POST_EXIT_WARP]] * 200)
REPAIRED = TEXT.replace(b"0010 ffffffff 0 EXIT", b"0010 fffffffe 0 EXIT")
# Without backups, a mistake would cost the only copy.
COMMANDS = {
    "repair": lambda path, to="xz", jobs=2: api.repair(path, backup=False, jobs=jobs),
    "convert": lambda path, to="xz", jobs=2: api.convert(path, to=to, backup=False, jobs=jobs),
}
OTHER_CONTAINER = {"text": "xz", "xz": "tracez", "tracez": "text"}


@pytest.fixture(autouse=True)
def large_at_a_small_size(monkeypatch, quick_writes):
    monkeypatch.setattr(stream, "CHUNK", 1024)
    monkeypatch.setattr(xz, "PIECE", 16384)
    monkeypatch.setattr(tracez_writer, "_BYTES_PER_THREAD", 4096)
    monkeypatch.setattr(tracez_writer, "_TRAINING_BYTES", 16384)
    monkeypatch.setattr(staging, "_MIN_BYTES_FOR_THREAD", 0)
    before = threading.enumerate()
    yield
    assert threading.enumerate() == before


def write_kernel(folder, container, text=TEXT):
    kernel = folder / f"kernel-1{CONTAINERS[container].suffix}"
    traces.folder(folder, listing=f"{kernel.name}\n")
    with kernel.open("wb") as file:
        write_container(file, container, re.findall(rb"(?s).{1,1024}", text))
    return kernel


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("kernel*")}


def only_text_in(folder):
    [kernel] = folder.glob("kernel-*")
    with open_stream(kernel) as text:
        return b"".join(text.chunks())


def errors_of(result):
    return [finding for finding in result.report.findings if finding.severity == "error"]


def in_other_thread():
    return threading.current_thread() is not threading.main_thread()


def on_writes(monkeypatch, change):
    """Pass all that is written to a temporary file through `change`."""

    class Written(io.FileIO):
        def write(self, data):
            return super().write(change(bytes(data)))

    def opener(path, mode, *_, **__):
        return io.BufferedWriter(Written(path, mode))

    monkeypatch.setattr(staging, "open", opener, raising=False)


def once_in_a_thread(monkeypatch, call, accident):
    """Call `accident` before the first such call in another thread. Later calls succeed."""
    accidents = [accident]

    def passing(value):
        if in_other_thread() and accidents:
            accidents.pop()()
        return value

    if call == "write":
        on_writes(monkeypatch, passing)
    else:
        real = getattr(os, call)
        monkeypatch.setattr(os, call, lambda *arguments: real(*passing(arguments)))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("command", ["repair", *CONTAINERS])
def test_any_jobs_give_the_same_files_and_true_digests(tmp_path, cli_json, container, command):
    path, output, outcomes = tmp_path / "traces", tmp_path / "out", []
    kernel = write_kernel(path, container)
    arguments = ["repair"] if command == "repair" else ["convert", "--to", command]
    for jobs in (1, 2, 5):
        report = cli_json(*arguments, path, "-o", output, "--jobs", jobs)
        outcomes.append((report, files_in(output)))
        assert only_text_in(output) == (REPAIRED if command == "repair" else TEXT)
        record = json.loads((output / ".tracefix/0001/journal.jsonl").read_text().splitlines()[1])
        assert record["xxh3_128"] == digest_of(str(output / record["file"]))
        assert [source["xxh3_128"] for source in record["sources"]] == [digest_of(str(kernel))]
        shutil.rmtree(output)
    assert outcomes[0] == outcomes[1] == outcomes[2]


# Each call with a container for which it is made in a thread.
CALLS = [
    ("repair", "text", "pread"),
    ("repair", "text", "write"),
    ("repair", "text", "fsync"),
    ("convert", "tracez", "pread"),
    ("convert", "tracez", "write"),
    ("convert", "xz", "fsync"),
]


@pytest.mark.parametrize(("command", "container", "call"), CALLS)
@pytest.mark.parametrize("accident", ["error", "kill"])
def test_an_accident_in_a_thread_loses_nothing(
    tmp_path, monkeypatch, command, container, call, accident
):
    write_kernel(tmp_path, container)
    before, to = files_in(tmp_path), OTHER_CONTAINER[container]
    number = errno.ENOSPC if call == "write" else errno.EIO

    def happen():
        if accident == "kill":
            os._exit(KILLED)
        raise OSError(number, os.strerror(number))

    def run():
        once_in_a_thread(monkeypatch, call, happen)
        try:
            return [finding.message for finding in COMMANDS[command](tmp_path, to).report.findings]
        except TracefixError as error:
            return [str(error)]

    if accident == "kill":
        assert in_child(run) == KILLED
    else:
        assert any(os.strerror(number) in message for message in run())
        assert not (tmp_path / ".tracefix/tmp").exists()
    assert files_in(tmp_path) == before
    COMMANDS[command](tmp_path, to)
    assert only_text_in(tmp_path) == (REPAIRED if command == "repair" else TEXT)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("command", COMMANDS)
def test_an_original_stays_if_one_byte_is_written_wrongly(tmp_path, monkeypatch, command, jobs):
    kernel = write_kernel(tmp_path, "text" if command == "repair" else "xz")
    before = kernel.read_bytes()
    right, wrong = (
        b"= 190,0,0\n\nwarp = 0\ninsts = 5\n0000",
        b"= 190,0,0\n\nwarp = 0\ninsts = 5\n00g0",
    )
    on_writes(monkeypatch, lambda data: data.replace(right, wrong))
    COMMANDS[command](tmp_path, "text", jobs)
    assert kernel.read_bytes() == before


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("container", CONTAINERS)
def test_one_wrong_byte_deep_in_the_text_is_found(tmp_path, container, jobs):
    at = REPAIRED.index(b" ffffffff 1 R3", len(TEXT) * 9 // 10) + 1
    path = write_kernel(
        tmp_path / "traces", container, REPAIRED[:at] + b"g" + REPAIRED[at + 1 :]
    ).parent
    [finding] = errors_of(api.repair(path, jobs=jobs))
    assert (finding.rule, finding.line) == ("bad-instruction", TEXT.count(b"\n", 0, at) + 1)
    result = api.convert(path, tmp_path / "out", to=OTHER_CONTAINER[container], jobs=jobs)
    assert any("error" in notice for notice in result.report.notices)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("container", ["xz", "tracez"])
@pytest.mark.parametrize("command", COMMANDS)
def test_one_wrong_byte_deep_in_a_container_is_found(tmp_path, command, container, jobs):
    kernel = write_kernel(tmp_path, container)
    damaged = bytearray(kernel.read_bytes())
    # This is inside a late xz stream or zstd frame.
    at = (
        damaged.rindex(xz.MAGIC) + 60
        if container == "xz"
        else damaged.rindex(b"\x28\xb5\x2f\xfd") + 16
    )
    damaged[at] ^= 1
    kernel.write_bytes(damaged)
    before = files_in(tmp_path)
    [finding] = errors_of(COMMANDS[command](tmp_path, "text", jobs))
    assert "corrupt" in finding.message
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("count", range(0, 40, 3))
def test_reading_ahead_gives_each_chunk_before_an_error(count):
    def chunks():
        yield from (b"%d" % number for number in range(count))
        raise OSError("the last")

    taken = []
    with pytest.raises(OSError, match="the last"):
        taken.extend(threads.read_ahead(chunks()))
    assert list(map(int, taken)) == list(range(count))


@pytest.mark.parametrize("mebibytes", [256, 512, 4096])
def test_threads_and_an_unexpected_sort_fit_in_the_memory(mebibytes):
    share = MemoryBudget(mebibytes * limits.MIB).share(Runner([], jobs=64), kernels=1)
    most = share.with_threads(share.threads_without_sort)
    assert most.compressor_threads > share.compressor_threads
    assert most.sort_bytes / limits.MIB + 32 * most.compressor_threads + 48 <= mebibytes
