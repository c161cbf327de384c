"""`api.open_kernel`: what it reads, and when it raises."""

import errno
import lzma
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from tests.rules.cases import CASES
from tests.support.instruction_forms import rich_warp
from tests.support.properties import reading_of, write_kernel
from tests.support.reader_rows import batch_rows, instruction_rows, reference_rows
from tests.support.traces import (
    FIXTURES,
    LAYOUTS,
    POST_EXIT_WARP,
    ROOT,
    VALID_WARP,
    decoded,
    folder,
    header,
    kernel,
    one_warp,
    raw_kernel,
)
from tracefix import api
from tracefix.analysis import kernel_reader
from tracefix.rules.policy import Policy
from tracefix.rules.registry import names_with
from tracefix.trace import batches
from tracefix.trace.containers import CONTAINERS, stream

MOV, LOAD, ADD, STORE, EXIT = VALID_WARP
THREE_BLOCKS = kernel([[VALID_WARP] * 2] * 3)
each_way = pytest.mark.parametrize(
    "rows_of",
    [lambda opened: batch_rows(opened.batches()), instruction_rows],
    ids=["batches", "instructions"],
)


@pytest.fixture
def written(tmp_path):
    def write(content, name="kernel-1.traceg"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(stream, "CHUNK", 64)
    monkeypatch.setattr(batches, "BATCH_ROWS", 1)


def assert_reads_as(path, text):
    with api.open_kernel(path) as opened:
        expected = list(reference_rows(reading_of(text), opened.header.grid))
        assert list(batch_rows(opened.batches())) == expected != []
        assert list(instruction_rows(opened)) == expected
        assert opened.damage is None


def test_each_column_and_field(written):
    warp = [MOV, "0010 00000005 0 STG.E.64 2 R6 R3 8 2 0x7f0000002000 -16", EXIT]
    with api.open_kernel(written(kernel([[VALID_WARP, warp]] * 2, name="add"))) as opened:
        assert (opened.header.name, opened.header.grid) == ("add", (2, 1, 1))
        [batch] = opened.batches()
        *_, last_warp = opened.warps()
        _, store, _ = opened.instructions(last_warp)
    addresses = [0x7F0000002000, 0x7F0000001FF0]
    assert list(batch_rows([batch]))[-2] == (1, 1, 0x10, 5, "STG.E.64", 8, addresses)
    assert (store.width, store.addresses) == (8, {0: addresses[0], 2: addresses[1]})
    assert repr(batch) == "<Batch of 16 instructions and 132 addresses>"


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_container_and_layout(tmp_path, container, layout):
    text = kernel([[rich_warp(layout), POST_EXIT_WARP]] * 2, layout)
    assert_reads_as(write_kernel(tmp_path, container, text), text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_raw_kernel_reads_as_its_grouped_one(written, tmp_path, layout):
    blocks = [[VALID_WARP, POST_EXIT_WARP]] * 3
    path = written(lzma.compress(raw_kernel(blocks, layout), preset=0), "kernel-1.trace.xz")
    assert_reads_as(path, kernel(blocks, layout))
    assert list(tmp_path.iterdir()) == [path]


def test_a_raw_kernel_that_spills_and_loses_waits_reads_as_process_groups_it(
    written, tmp_path, monkeypatch
):
    monkeypatch.setattr(kernel_reader, "_SORT_BYTES", 1024)
    wait = "0110 00000001 0 SYNCS.PHASECHK.TRANS64.TRYWAIT 1 R3 4 2 0x400"
    path = written(raw_kernel([[[wait, *[LOAD] * 200, EXIT]] * 2] * 4, "6"), "kernel-1.trace")
    api.process(path, output=tmp_path / "grouped")
    text = decoded(tmp_path / "grouped/kernel-1.traceg")
    assert b"TRYWAIT" not in text
    assert_reads_as(path, text)


@pytest.mark.parametrize(
    "name", ["zoo", "zoo-core", "zoo-lineinfo", "zoo-plain", "zoo-window", "v6-opt-spin2", "v6-s2s"]
)
def test_real_kernels_agree_with_the_reference(shared, name):
    paths = sorted(shared(f"{name}/grouped").glob("kernel-[1-4]-*"))
    assert paths
    for path in paths:
        assert_reads_as(path, decoded(path))


def test_real_raw_kernels_agree_with_upstreams_grouping(shared):
    raw, grouped = (sorted(shared(f"zoo/{part}").glob("kernel-*")) for part in ("raw", "grouped"))
    assert len(raw) == 11
    for raw_path, grouped_path in zip(raw, grouped, strict=True):
        assert_reads_as(raw_path, decoded(grouped_path))


@pytest.mark.parametrize(
    "text", [b"\xef\xbb\xbf" + THREE_BLOCKS.replace(b"\n", b"\r\n"), THREE_BLOCKS.rstrip()]
)
def test_a_file_that_an_editor_saved(written, text):
    assert_reads_as(written(text), THREE_BLOCKS)


@each_way
@pytest.mark.parametrize("form", ["text", "xz", "tracez", "raw"])
def test_no_truncation_ends_a_loop_quietly(tmp_path, rows_of, form):
    blocks = [[[LOAD, EXIT]] * 2] * 2
    if form == "raw":
        (path := tmp_path / "kernel-1.trace").write_bytes(raw_kernel(blocks))
    else:
        path = write_kernel(tmp_path, form, kernel(blocks))
    whole = path.read_bytes()
    line_ends = {at + 1 for at, byte in enumerate(whole) if byte == ord("\n")}
    for size in sorted({*range(0, len(whole) - 1, 13), *line_ends} - {len(whole)}):
        path.write_bytes(whole[:size])
        with pytest.raises(api.TracefixError, match=path.name), api.open_kernel(path) as opened:
            list(rows_of(opened))


@each_way
@pytest.mark.parametrize("container", CONTAINERS)
def test_allowing_damage_gives_the_start_of_a_truncated_kernel(tmp_path, rows_of, container):
    text = kernel([[[*[LOAD, ADD] * 10, EXIT]] * 2] * 20)
    path = write_kernel(tmp_path, container, text)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with api.open_kernel(path, allow_damage=True) as opened:
        rows = list(rows_of(opened))
        assert "truncated" in opened.damage
    expected = list(reference_rows(reading_of(text), (20, 1, 1)))
    assert len(rows) > 100 and rows == expected[: len(rows)]


@each_way
def test_a_truncation_between_thread_blocks(written, rows_of):
    path = written(THREE_BLOCKS.rpartition(b"\n#BEGIN_TB")[0])
    with api.open_kernel(path) as opened:
        for _ in range(2):
            with pytest.raises(api.TracefixError, match="only the first 2 of its 3 thread blocks"):
                list(rows_of(opened))
    with api.open_kernel(path, allow_damage=True) as opened:
        assert len(list(rows_of(opened))) == 20
        assert opened.damage.startswith(f"{path}:60: the kernel is truncated")


@each_way
def test_nothing_after_a_bad_line_is_given(written, small_batches, rows_of):
    text = kernel([[VALID_WARP]] * 40 + [[[MOV, "0010 ffffffff 1 X2 MOV 0 0", ADD, STORE, EXIT]]])
    line, rows = text[: text.index(b"X2")].count(b"\n") + 1, []
    with (
        api.open_kernel(written(text)) as opened,
        pytest.raises(api.TracefixError, match=f":{line}: expected a register, found 'X2'"),
    ):
        rows.extend(rows_of(opened))
    assert 195 < len(rows) <= 201


def test_a_bad_line_is_named_among_core_columns(written):
    lines = [f"3 9 {line}" for line in (MOV, "0010 ffffffff 1 X2 MOV 0 0", EXIT)]
    with api.open_kernel(written(one_warp(lines))) as opened:
        assert "found 'X2'" in opened.damage


def test_a_bad_line_of_a_raw_kernel_has_no_number_in_that_file(written):
    text = raw_kernel([[[MOV, "0010 ffffffff 1 X2 MOV 0 0", EXIT]]])
    with api.open_kernel(written(text, "kernel-1.trace")) as opened:
        assert "kernel-1.trace, line 25 after grouping: expected a register" in opened.damage


def test_missing_exits_are_damage_unless_the_tracer_counted_no_more(written):
    path = written(one_warp(VALID_WARP[:-1]))
    with api.open_kernel(path) as opened:
        assert "without an EXIT" in opened.damage
    written(b"kernel-1.trace, k, 1, 1, 1, 1, 32, 1, 1, 32, 4,4\n", "stats.csv")
    assert_reads_as(path, path.read_bytes())


def test_doubtful_addresses_give_a_warning(written):
    path = written(one_warp([MOV, "0010 00000003 1 R2 LDG.E 1 R4 4 2 0x100 4 4 4", EXIT]))
    with api.open_kernel(path) as opened, pytest.warns(match="more addresses than active lanes"):
        list(opened.batches())


@pytest.mark.filterwarnings("ignore::UserWarning")
@each_way
def test_a_loop_raises_exactly_for_the_damage_that_a_full_check_finds(tmp_path, rows_of):
    rules = names_with(Policy.AFFECTS_READER | Policy.SUGGESTS_LOST_LINES)
    raised = Counter()
    for number, case in enumerate(case for case in CASES if case.rule in rules):
        for path in case.write(tmp_path / str(number)).glob("kernel-1[.-]*"):
            try:
                with api.open_kernel(path) as opened:
                    list(rows_of(opened))
            except api.TracefixError:
                raised[case.rule] += 1
            else:
                with api.open_kernel(path, allow_damage=True) as opened:
                    assert opened.damage is None, case.id
    assert raised.keys() == set(rules)
    assert [
        rule for rule in rules if f"`{rule}`" not in (ROOT / "docs/reader.md").read_text()
    ] == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b'{"kernels": []}\n', "JSON"),
        (b"\x1f\x8b\x08" + bytes(50), "gzip"),
        (kernel(grid=(0, 1, 1)), "grid dim"),
    ],
)
def test_a_file_without_a_usable_header_cannot_be_opened(written, content, cause):
    with pytest.raises(api.TracefixError, match=cause):
        api.open_kernel(written(content), allow_damage=True)


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(api.TracefixError, match="is a folder"):
        api.open_kernel(tmp_path)
    with pytest.raises(api.TracefixError, match="absent: No such file"):
        api.open_kernel(tmp_path / "absent")
    with pytest.raises(api.TracefixError, match="is a kernel list"):
        api.open_kernel(folder(tmp_path, THREE_BLOCKS) / "kernelslist.g")


def test_a_batch_can_be_sent_to_another_process(written):
    with api.open_kernel(bytes(written(THREE_BLOCKS))) as opened:
        [batch] = opened.batches()
    assert list(batch_rows([pickle.loads(pickle.dumps(batch))])) == list(batch_rows([batch]))


def test_a_full_temporary_folder_is_explained(written, monkeypatch):
    def no_room():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(kernel_reader, "TemporaryFile", no_room)
    with (
        api.open_kernel(written(raw_kernel(), "kernel-1.trace")) as opened,
        pytest.raises(api.TracefixError, match="Set TMPDIR"),
    ):
        next(opened.batches())


@each_way
def test_a_closed_kernel_is_not_read(written, small_batches, rows_of):
    with api.open_kernel(written(kernel([[VALID_WARP]] * 50))) as opened:
        started, unstarted = rows_of(opened), rows_of(opened)
        next(started)
    for rows in (started, unstarted):
        with pytest.raises(api.TracefixError, match="has been closed"):
            list(rows)


def test_a_file_that_shrinks_while_it_is_open(written):
    with api.open_kernel(path := written(THREE_BLOCKS)) as opened:
        *_, last_warp = opened.warps()
        path.write_bytes(THREE_BLOCKS.rpartition(b"\n#BEGIN_TB")[0])
        for items in (opened.instructions(last_warp), opened.batches(), opened.warps()):
            with pytest.raises(api.TracefixError, match="has changed"):
                list(items)


def test_numpy_and_arrow_share_a_batchs_memory(written):
    pytest.importorskip("pyarrow")
    with api.open_kernel(written(THREE_BLOCKS)) as opened:
        [batch] = opened.batches()
    table = batch.to_arrow()
    table.validate(full=True)
    assert [tuple(row.values()) for row in table.to_pylist()] == [
        (pc, mask, opcode, block, warp, width, addresses)
        for block, warp, pc, mask, opcode, width, addresses in batch_rows([batch])
    ]
    in_arrow = {name: table[name] for name in ("pc", "mask", "block", "warp", "width")}
    in_arrow["opcode_id"] = table["opcode"].indices
    in_arrow["address_offsets"] = table["addresses"].offsets
    in_arrow["addresses"] = table["addresses"].values
    for name, array in in_arrow.items():
        column = np.asarray(getattr(batch, name))
        assert column.flags.aligned and column.dtype == array.to_numpy().dtype
        assert np.shares_memory(column, array.to_numpy())


def test_a_long_warp_is_read_in_flat_memory_without_numpy(tmp_path):
    """Its 3 million lines have 768 MB of addresses, and the process may use 256 MB."""
    start = f"{header()}#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 3000001\n"
    parts = start, f"{LOAD} \n" * 30_000, f"{EXIT} \n#END_TB\n"
    first, loads, last = (lzma.compress(part.encode(), preset=0) for part in parts)
    (path := tmp_path / "kernel-1.traceg.xz").write_bytes(first + loads * 100 + last)
    script = f"""
import resource, sys
from tracefix import api
resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
with api.open_kernel({str(path)!r}) as kernel:
    print(sum(len(batch.addresses) for batch in kernel.batches()), "numpy" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("96000000 False\n", "")


def test_the_figures_of_the_manuals_example_are_the_references():
    """test_manual.py runs the example, and compares its output with the page."""
    text = decoded(FIXTURES / "mlp/kernel-1-ctx_0x4207f0a0.traceg.xz")
    requests = [
        {address // 32 for address in line.addresses}
        for warp in reading_of(text).warps
        for _, line in warp.lines
        if line.base in ("LDG", "STG", "LDGSTS") and line.mask
    ]
    assert (
        f"footprint: {32 * len(set().union(*requests)):,} bytes\n{len(requests):,} requests, "
        f"{sum(map(len, requests)) / len(requests):.2f} sectors per request\n"
    ) in (ROOT / "docs/reader.md").read_text()
