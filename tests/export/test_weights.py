"""`weights.csv`: what `--unique` and `--blocks` say about it, and how commands pass it on."""

import pytest

from tests.support.launches import launch, rows_of, training, weights_of
from tests.support.traces import VALID_WARP, folder, kernel, snapshot
from tracefix import api

# As release 1.0.0 wrote it.
RELEASED = "file,name,launches,blocks,blocks_kept,weight\nkernel-1.traceg,vecAdd,100,320,4,8000\n"


@pytest.fixture
def released(tmp_path):
    traces = folder(tmp_path / "released", kernel([[VALID_WARP]] * 4))
    (traces / "weights.csv").write_text(RELEASED)
    return traces


def test_unique_reports_its_error_and_its_limits(cli, tmp_path):
    traces = folder(tmp_path / "in", launch(adds=8), launch(adds=28))
    output = cli("select", traces, "--unique", "-o", tmp_path / "out", status=0).stdout
    assert "25.0% of the thread instructions" in output and "instructions is -50.00%" in output
    assert "Do not use its weights for cycles or cache misses" in output
    assert (tmp_path / "out/weights.csv").read_text() == (
        "file,name,launches,blocks,blocks_kept,weight\nkernel-1.traceg,a,2,1,1,2\n"
    )


def test_blocks_reports_its_error_and_its_limits(tmp_path):
    traces = folder(tmp_path / "in", kernel([[VALID_WARP], [VALID_WARP[2:]]]))
    result = api.select(traces, tmp_path / "out", blocks=1)
    assert result.sample.instruction_error == 0.25
    assert "never scale cycles" in result.changes[-1].accuracy


def test_the_error_is_unknown_if_a_launch_is_damaged(tmp_path):
    traces = folder(tmp_path / "in", launch(), launch()[:-40])
    result = api.select(traces, tmp_path / "out", unique=True)
    assert result.sample.instruction_error is None and "unknown" in result.changes[-1].accuracy


@pytest.mark.parametrize(
    ("filters", "row"),
    [
        ({"kernels": "1"}, "100,320,4,8000"),
        ({"unique": True}, "100,320,4,8000"),
        ({"sample": True}, "100,320,4,8000"),
        ({"blocks": 2}, "100,320,2,16000"),
    ],
)
def test_a_second_select_multiplies_the_weights_in(released, tmp_path, filters, row):
    api.select(released, tmp_path / "out", **filters)
    assert (tmp_path / "out/weights.csv").read_text() == RELEASED.replace("100,320,4,8000", row)


def test_a_second_select_adds_up_the_launches_that_it_merges(tmp_path):
    api.select(training(tmp_path / "in"), tmp_path / "sample", sample=True)
    api.select(tmp_path / "sample", tmp_path / "out", unique=True)
    assert weights_of(tmp_path / "out") == {1: 20, 2: 20, 3: 20}


def test_weights_follow_their_kernels_through_convert_and_repair(tmp_path):
    api.select(training(tmp_path / "in"), tmp_path / "sample", sample=True)
    api.convert(tmp_path / "sample", tmp_path / "xz", to="xz")
    assert rows_of(tmp_path / "xz") == [
        row | {"file": row["file"] + ".xz"} for row in rows_of(tmp_path / "sample")
    ]
    api.repair(tmp_path / "xz", output=tmp_path / "copy")
    assert rows_of(tmp_path / "copy") == rows_of(tmp_path / "xz")

    before = snapshot(tmp_path / "copy")
    api.repair(tmp_path / "copy", sim="1.2")
    assert rows_of(tmp_path / "copy") == rows_of(tmp_path / "sample")
    api.undo(tmp_path / "copy")
    assert snapshot(tmp_path / "copy") == before


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RELEASED.replace("\n", "\r\n"),
        RELEASED.replace("\n", "\n,,,,,\n\n"),
        RELEASED.replace("file,name", "File,Name").replace(",", ", "),
        RELEASED.replace("\n", ",note\n").replace("8000", "8.00E+03"),
    ],
)
def test_weights_as_a_spreadsheet_saves_them(released, tmp_path, text):
    (released / "weights.csv").write_bytes(text.encode())
    api.select(released, tmp_path / "out", kernels="1")
    assert (tmp_path / "out/weights.csv").read_text() == RELEASED


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "weights.csv:1: the first row must be"),
        (RELEASED.replace(",", ";"), "separated by commas"),
        (RELEASED.replace("8000", "nan"), "weights.csv:2: weight is 'nan'"),
        (RELEASED.replace("8000", "8,000"), "weights.csv:2: the row has 7 cells"),
        (RELEASED.replace("kernel-1", "kernel-2"), "no row for a launch of kernel-1.traceg"),
    ],
)
def test_faulty_weights_stop_select_and_are_copied_by_convert(cli, released, tmp_path, text, said):
    (released / "weights.csv").write_text(text)
    assert said in cli("select", released, "--unique", "-o", tmp_path / "out", status=2).stderr
    api.convert(released, tmp_path / "out", to="xz")
    assert (tmp_path / "out/weights.csv").read_text() == text


def test_rounded_weights_leave_no_error_in_a_later_selection(tmp_path):
    traces = folder(tmp_path / "4", kernel([[VALID_WARP]] * 4))
    for blocks, weight in [(3, "1.333333333"), (2, "2"), (1, "4")]:
        api.select(traces, traces := tmp_path / str(blocks), blocks=blocks)
        assert rows_of(traces)[0]["weight"] == weight
