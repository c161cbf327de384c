"""`repair --diff`, with GNU `patch` as the judge."""

import os
import pty
import random
import re
import shutil
import subprocess
import sys
import tracemalloc
from functools import partial

import pytest

from tests.rules.cases import CASES
from tests.support.traces import (
    FAULTY,
    POST_EXIT_WARP,
    VALID,
    VALID_WARP,
    folder,
    kernel,
    one_warp,
    raw_kernel,
    snapshot,
)
from tracefix import api
from tracefix.repair import changed_lines
from tracefix.repair.edits import EditedStream, RuleEdit
from tracefix.repair.unified_diff import unified_diff
from tracefix.trace.containers import open_stream, stream
from tracefix.trace.edit import Edit

pytestmark = pytest.mark.usefixtures("quick_writes")
ESCAPE = "\x1b]0;title\x07"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patch(diff):
    if not shutil.which("patch"):
        pytest.skip("patch is not installed")
    command = ["patch", "-p0", "--binary", "--fuzz=0", "--force"]
    done = subprocess.run(command, input=diff, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr + diff
    assert b"offset" not in done.stdout


def readable_text(path):
    with open_stream(path) as text:
        return b"".join(text.until_error(text.chunks()))


def diff_of(path, **arguments):
    pieces = []
    api.repair(path, diff=pieces.append, **arguments)
    return b"".join(pieces)


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.repair_flags is not None], ids=lambda case: case.id
)
def test_patch_gives_what_a_repair_gives(case, tmp_path, cli, monkeypatch):
    path = case.write(tmp_path).relative_to(tmp_path)
    repaired = case.write(tmp_path / "real")
    cli("repair", repaired, *case.repair_flags, status=0)
    before = snapshot(path)
    monkeypatch.setattr("tracefix.cli.diff._stdout_is_file", lambda: True)
    diff = cli("repair", path, *case.repair_flags, "--diff", status=0).stdout_bytes
    assert snapshot(path, backups=True) == before

    changed = [name for name, digest in snapshot(repaired).items() if before.get(name) != digest]
    comments = b"".join(re.findall(rb"(?m)^#.*\n", diff)).decode()
    for name in before:
        if ".trace" in name:
            (path / name).write_bytes(readable_text(path / name))
    for new, old in re.findall(r"# (.*): a new file, made from (.*)", comments):
        os.rename(old, new)
    if b"\n@@ " in diff:
        patch(diff)
    for name in changed:
        if f"{name}: not shown" not in comments:
            assert (path / name).read_bytes() == readable_text(repaired / name)


def test_only_the_changed_line_and_its_context_are_shown(tmp_path, cli):
    text = kernel([[VALID_WARP, POST_EXIT_WARP, VALID_WARP]])
    folder(tmp_path / "traces", VALID, text)
    result = cli("repair", "traces", "--diff", status=0)
    lines = text.decode().splitlines()
    at = next(at for at, line in enumerate(lines) if line.startswith(POST_EXIT_WARP[1]))
    assert result.stdout.splitlines() == [
        "--- traces/kernel-2.traceg",
        "+++ traces/kernel-2.traceg",
        f"@@ -{at - 2},7 +{at - 2},7 @@",
        *(f" {line}" for line in lines[at - 3 : at]),
        f"-{lines[at]}",
        f"+{lines[at].replace('ffffffff', 'fffffffe')}",
        *(f" {line}" for line in lines[at + 1 : at + 4]),
    ]
    assert "nothing was written" in result.stderr


@pytest.mark.parametrize("container", ["xz", "tracez"])
def test_compressed_kernels_show_the_same_lines(container, tmp_path):
    api.convert(folder(tmp_path / "text", FAULTY), "packed", to=container)
    comment, _, _, *lines = diff_of("packed").splitlines()
    assert b"patch cannot apply it" in comment
    assert lines == diff_of("text").splitlines()[2:] != []


def test_a_raw_kernel_is_named_and_its_new_list_is_shown(tmp_path):
    folder(tmp_path / "raw", raw_kernel(), suffix=".trace")
    comment, old, new, *_, last = diff_of("raw").decode().splitlines()
    assert comment.startswith("# raw/kernel-1.traceg: not shown")
    assert (old, new, last) == ("--- /dev/null", "+++ raw/kernelslist.g", "+kernel-1.traceg")


def test_a_tree_with_odd_names_is_patched(tmp_path):
    for name in ("plain", "with space", 'é"\x1b'):
        folder(tmp_path / "tree" / name, FAULTY, VALID[:-60])
    diff = diff_of("tree")
    assert diff.count(b"\n+++ ") == 6
    patch(diff)
    assert diff_of("tree") == b""


def test_control_codes_reach_only_a_file(tmp_path, cli):
    folder(tmp_path / "traces", kernel(name=ESCAPE).replace(b"\n", b"\r\n"))
    piped = cli("repair", "traces", "--diff")
    assert b"\x1b" not in piped.stdout_bytes
    assert b"-#BEGIN_TB\r\n" in piped.stdout_bytes
    assert "redirect it to a file" in piped.stderr

    command = [sys.executable, "-m", "tracefix", "repair", "traces", "--diff"]
    run = partial(subprocess.run, command, check=True, env=os.environ | {"NO_COLOR": "1"})
    reader, writer = pty.openpty()
    run(stdout=writer)
    shown = os.read(reader, 1 << 16)
    os.close(reader)
    os.close(writer)
    assert rb"\x1b]0;title\x07\r" in shown
    assert b"\x1b" not in shown

    with open("fix.patch", "wb") as file:
        run(stdout=file)
    assert (tmp_path / "fix.patch").read_bytes() == diff_of("traces")


def test_json_is_refused(tmp_path, cli):
    cli("repair", folder(tmp_path / "traces", FAULTY), "--diff", "--format", "json", status=2)


def test_an_endless_line_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(changed_lines, "MAX_LINE_BYTES", 100)
    folder(tmp_path / "traces", VALID[:-60] + b"\0" * 200)
    assert b"of traces/kernel-1.traceg is incomplete" in diff_of("traces", salvage=True)


def test_memory_does_not_grow_with_a_hunk(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK", 4096)
    monkeypatch.setattr(changed_lines, "MAX_LINE_BYTES", 8192)

    def peak(repeats):
        path = folder(tmp_path / str(repeats), one_warp([VALID_WARP[0]] * repeats))
        with open_stream(path / "kernel-1.traceg") as source:
            text = edited(source, [Edit(1000, source.size() - 100)])
            tracemalloc.start()
            pieces = unified_diff("a", "a", partial(changed_lines.runs_of_repair, text))
            assert sum(piece.count(b"\n-") for piece in pieces) > repeats * 0.9
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return used

    assert peak(50_000) < 2 * peak(5_000)


def edited(source, edits):
    def make_edits():
        return (RuleEdit("rule", edit) for edit in edits)

    return EditedStream(source, "text", make_edits(), make_edits)


def test_any_passes_of_any_edits_are_patched(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK", 7)
    generator = random.Random(1)

    def some_text(max_length):
        return bytes(generator.choices(b"ab\r\n\n\n", k=generator.randrange(max_length)))

    diff, expected = b"", {}
    for name in map(str, range(300)):
        (tmp_path / name).write_bytes(b"a" + some_text(200))
        with open_stream(name) as text:
            for _ in range(generator.randint(1, 3)):
                size = len(b"".join(text.chunks()))
                ends = sorted(generator.choices(range(size + 1), k=generator.randint(1, 4)))
                starts = [
                    max(previous, end - generator.choice([0, 1, 5, 50]))
                    for previous, end in zip([0, *ends], ends, strict=False)
                ]
                if generator.random() < 0.2:
                    ends[-1] = None
                pairs = zip(starts, ends, strict=True)
                text = edited(text, [Edit(start, end, some_text(8)) for start, end in pairs])
            expected[name] = b"".join(text.chunks())
            diff += b"".join(unified_diff(name, name, partial(changed_lines.runs_of_repair, text)))
    patch(diff)
    assert {name: (tmp_path / name).read_bytes() for name in expected} == expected


@pytest.mark.parametrize("exits", [1, 2])
def test_a_changed_line_is_not_paired_with_its_like_in_the_next_warp(tmp_path, exits):
    first, early_exit, *_, last_exit = POST_EXIT_WARP
    faulty = [first, early_exit, *["0020 00000003 0 EXIT 0 0"] * (exits - 1), last_exit]
    path = folder(tmp_path / "traces", kernel([[faulty, [first, early_exit]]] * 3))
    signs = re.findall(rb"(?m)^([-+])(?![-+])", diff_of(path))
    assert sorted(signs) == [b"+"] * 3 * exits + [b"-"] * 3 * exits
