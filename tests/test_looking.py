"""`stats`, `show`, `select` and `convert`."""

import csv

import pytest

from tracefix import api
from tracefix.analysis.periodicity import longest_repeat
from tracefix.trace.demangle import short_name
from traces import (
    POST_EXIT_WARP,
    SOUND_WARP,
    folder,
    kernel,
    one_warp,
    raw_kernel,
    rules_of,
    snapshot,
)

COPY = "MemcpyHtoD,0x00007f0000001000,128\n"


@pytest.fixture
def steps(tmp_path):
    """A fill, and then three steps of a product and a softmax, with copies between."""
    step = [
        kernel([[SOUND_WARP] * 2] * 4, name="volta_sgemm_128x64_nn"),
        kernel(name="softmax_warp"),
    ]
    listing = "".join(f"{COPY}kernel-{number}.traceg\n" for number in range(1, 8)) + COPY
    return folder(tmp_path / "steps", kernel(name="fill"), *step * 3, listing=listing)


def test_stats_count_and_sum_up(cli_json, steps):
    found = cli_json("stats", steps, "--by-name", "--top", 2, "--rate", 1000, status=0)
    assert [
        (each["kind"], each["launches"], each["thread_instructions"]) for each in found["kernels"]
    ] == [
        ("matrix product", 3, 3840),
        ("softmax", 3, 480),
    ]
    assert {name: count for name, count in found["kernels"][1]["mix"].items() if count} == {
        "memory": 6,
        "control": 3,
        "float": 3,
        "move": 3,
    }
    assert found["summary"]["seconds"] == 4.48
    assert found["repeat"] == {"launches": 2, "times": 3, "kernels": "2-3"}


def test_stats_say_when_counts_are_partial(cli, tmp_path):
    folder(tmp_path, kernel(), kernel()[:-40])
    assert "truncated-kernel" in cli("stats", tmp_path, status=1).stdout


def test_a_kernel_that_is_listed_twice_counts_twice(tmp_path):
    folder(tmp_path, kernel(), listing="kernel-1.traceg\n" * 2)
    assert len(api.stats(tmp_path).kernels) == 2


@pytest.mark.parametrize(
    ("items", "found"),
    [
        ("xy" + "abaabc" * 5 + "ab", (2, 6, 5)),
        ("abcdef", None),
        ("aaaaaa", None),
        ("", None),
        (("ab" * 100 + "c") * 4, (0, 201, 4)),
    ],
)
def test_longest_repeat(items, found):
    assert longest_repeat(items) == found


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("_Z6vecAddPdS_S_i", "vecAdd"),
        (
            "_ZN2at6native13reduce_kernelILi512ELi1ENS0_8ReduceOpIfNS0_7MeanOpsIffffEEjfLi4EEEEEvT1_",
            "at::native::reduce_kernel<MeanOps>",
        ),
        ("_Znot_mangled", "_Znot_mangled"),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


@pytest.mark.parametrize("container", ["text", "xz", "tracez"])
def test_show_draws_a_lane_outliving_its_exit(cli, tmp_path, container):
    long_warp = [SOUND_WARP[0]] * 30_000 + POST_EXIT_WARP
    folder(tmp_path / "in", kernel([[SOUND_WARP] * 2, [SOUND_WARP, long_warp]]))
    path = api.convert(tmp_path / "in", tmp_path / "out", to=container).written[0]
    line = api.check(path).findings[0].line
    for arguments in (
        [path],
        [f"{path}:{line}"],
        [path, "--line", line],
        [path, "--block", "1", "--warp", 1],
    ):
        output = cli("show", *arguments, "-C", 1, status=0).stdout
        assert "block 1,0,0, warp 1" in output
        assert (
            f"> {line} {'X' * 32} 0010 EXIT\n  {line + 1} !{'-' * 31} 0020 FADD R3 R2 R1\n"
            in output
        )


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        (kernel(), ["--line", 999], "no warp at line 999"),
        (kernel(), ["--block", "2,0,0", "--warp", 1], "no warp 1 in block 2,0,0"),
        (kernel(), ["--block", "first"], "X,Y,Z"),
        (raw_kernel(), [], "raw trace"),
        (b"{}", [], "JSON"),
    ],
)
def test_show_says_why_not(cli, tmp_path, text, flags, said):
    assert said in cli("show", folder(tmp_path, text) / "kernel-1.traceg", *flags, status=2).stderr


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
def test_select_keeps_kernels_and_the_copies_before_them(steps, tmp_path, filters, numbers):
    assert api.select(steps, tmp_path / "out", **filters).ok
    expected = "".join(
        COPY + f"kernel-{n}.traceg\n" * (n in numbers) for n in range(1, numbers[-1] + 1)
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
        [[SOUND_WARP] * 2] * 2, name="volta_sgemm_128x64_nn"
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


def _among_sound(warp):
    return kernel([[SOUND_WARP] * 4] * 20 + [[SOUND_WARP, warp, SOUND_WARP, SOUND_WARP]])


@pytest.mark.parametrize(
    ("rule", "text", "listing"),
    [
        ("post-exit", _among_sound(POST_EXIT_WARP), None),
        ("post-exit", _among_sound([SOUND_WARP[0]] * 5000 + POST_EXIT_WARP), None),
        ("missing-exit", _among_sound(SOUND_WARP[:-1]), None),
        ("bad-instruction", _among_sound(["0000 fffffff 0 NOP 0 0", *SOUND_WARP]), None),
        ("warp-id", _among_sound(POST_EXIT_WARP).replace(b"warp = 3", b"warp = 4", 1), None),
        ("bad-header", _among_sound(SOUND_WARP).replace(b"-nregs", b"-regs"), None),
        ("bad-memcpy", _among_sound(SOUND_WARP), COPY * 99 + "MemcpyHtoD,0x10\nkernel-1.traceg\n"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_reproducer_is_small_and_has_that_error_alone(tmp_path, rule, text, listing):
    api.select(folder(tmp_path / "in", text, listing=listing), tmp_path / "out", reproduce=rule)
    assert rules_of(api.check(tmp_path / "out")) == [rule]
    assert sum(path.stat().st_size for path in (tmp_path / "out").glob("kernel*")) < 1600


def test_convert_updates_the_list_and_keeps_its_copies(steps, tmp_path):
    assert api.convert(steps, tmp_path / "out", to="tracez").ok
    assert (tmp_path / "out/kernelslist.g").read_text() == (
        steps / "kernelslist.g"
    ).read_text().replace(".traceg", ".tracez")


def test_convert_says_what_cannot_be_carried(tmp_path):
    swapped = (
        kernel([[SOUND_WARP] * 2])
        .replace(b"warp = 0", b"warp = 2")
        .replace(b"warp = 1", b"warp = 0")
        .replace(b"warp = 2", b"warp = 1")
    )
    folder(tmp_path / "in", kernel().replace(b"\nwarp", b"\n\nwarp"), swapped, one_warp(SOUND_WARP))
    result = api.convert(tmp_path / "in", tmp_path / "out", to="tracez")
    assert any(
        "empty lines" in change.what and change.file == "kernel-1.tracez"
        for change in result.changes
    )
    assert [(each.file, "not numbered" in each.message) for each in result.report.findings] == [
        ("kernel-2.traceg", True)
    ]
    assert (tmp_path / "out/kernel-2.traceg").read_bytes() == swapped
    assert api.check(tmp_path / "out").ok
