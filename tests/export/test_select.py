"""`select`, which writes some of the kernels to a new folder."""

import csv

import pytest

from tests.support.traces import (
    FAULTY,
    MEMCPY,
    VALID_WARP,
    folder,
    kernel,
    snapshot,
)
from tracefix import api


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [
        ({"kernels": "2-3, 6"}, [2, 3, 6]),
        ({"kernels": "6-"}, [6, 7]),
        ({"name": ["GEMM"]}, [2, 4, 6]),
        ({"name": ["matrix product", "^fill"], "kernels": "1-4"}, [1, 2, 4]),
        ({"exclude": ["softmax"]}, [1, 2, 4, 6]),
        ({"unique": True}, [1, 2, 3]),
    ],
)
def test_select_keeps_kernels_and_the_memcpys_before_them(steps, tmp_path, filters, numbers):
    assert api.select(steps, tmp_path / "out", **filters).ok
    expected = "".join(
        MEMCPY + f"kernel-{n}.traceg\n" * (n in numbers) for n in range(1, numbers[-1] + 1)
    )
    assert (tmp_path / "out/kernelslist.g").read_text() == expected
    assert api.check(tmp_path / "out", sim="1.3", strict=True).ok


def test_weights_scale_results_back(steps, tmp_path):
    api.select(steps, tmp_path / "out", unique=True, blocks=2)
    weights = {
        row["file"]: float(row["weight"])
        for row in csv.DictReader((tmp_path / "out/weights.csv").open())
    }
    scaled = sum(
        weights[each.file] * each.thread_instructions
        for each in api.stats(tmp_path / "out").kernels
    )
    assert scaled == sum(each.thread_instructions for each in api.stats(steps).kernels)
    assert (tmp_path / "out/kernel-2.traceg").read_bytes() == kernel(
        [[VALID_WARP] * 2] * 2, name="volta_sgemm_128x64_nn"
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--kernels", "5-2"], "rising range"),
        (["--kernels", "1,,2"], "rising range"),
        (["--kernels", "2,90"], "no kernel 90; its numbers run from 1 to 7"),
        (["--name", "conv"], "matches no kernel"),
        (["--name", "("], "not a regular expression"),
        (["--exclude", "."], "leaves no kernel"),
        (["--reproduce", "post-exit"], "has no post-exit finding"),
    ],
)
def test_select_refuses_and_writes_nothing(cli, steps, tmp_path, flags, said):
    assert said in cli("select", steps, "-o", tmp_path / "out", *flags, status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", [["select", "--unique"], ["convert", "--to", "xz"], ["repair"]])
def test_an_output_that_is_not_empty_is_left_alone(cli, steps, tmp_path, command):
    for output in (folder(tmp_path / "out", b"mine"), steps):
        before = snapshot(output, backups=True)
        assert "is not empty" in cli(command[0], steps, "-o", output, *command[1:], status=2).stderr
        assert snapshot(output, backups=True) == before


def test_select_does_not_call_a_faulty_output_ok(cli, tmp_path):
    output = cli(
        "select", folder(tmp_path / "in", FAULTY), "--unique", "-o", tmp_path / "out", status=0
    ).stdout
    assert "post-exit in 1 file" in output and output.endswith("out: done (1 kernel)\n")
