"""Odd but real ways to name traces and to combine commands."""

import lzma

import pytest

from tracefix import api
from traces import POST_EXIT_WARP, folder, kernel, one_warp, raw_kernel, rules_of, snapshot, text_of

FAULTY = one_warp(POST_EXIT_WARP)
COPY = "MemcpyHtoD,0x00007f0000001000,4096\n"
STATISTICS = "kernel id, kernel mangled name\nkernel-1.trace, k, 1, 1, 1, 1, 32, 1, 1, 32, 5,5\n"


@pytest.mark.parametrize("command", ["check", "repair"])
@pytest.mark.parametrize(
    ("name", "text"), [("NOTES.txt", "notes\n"), ("stats.csv", STATISTICS), ("empty", "")]
)
def test_a_file_that_is_no_list_is_not_taken_for_one(cli, tmp_path, command, name, text):
    (folder(tmp_path, kernel()) / name).write_text(text)
    before = snapshot(tmp_path, backups=True)
    assert "neither a kernel nor a kernel list" in cli(command, tmp_path / name, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before


@pytest.mark.parametrize(
    "text", [FAULTY, f"# mine\n\n{COPY}kernel-1.traceg\n".encode(), b"kernel-1.traceg"]
)
def test_a_kernel_or_list_by_another_name_is_known_by_its_start(tmp_path, text):
    (folder(tmp_path, FAULTY) / "mine.txt").write_bytes(text)
    assert "post-exit" in rules_of(api.check(tmp_path / "mine.txt"))


@pytest.mark.parametrize("edited", [False, True])
def test_a_new_suffix_does_not_replace_an_edited_file(tmp_path, edited):
    folder(tmp_path, FAULTY, suffix=".traceg.xz")
    theirs = FAULTY.replace(b"R1 MOV", b"R9 MOV") if edited else FAULTY
    (tmp_path / "kernel-1.traceg").write_bytes(theirs)
    result = api.repair(tmp_path, sim="1.2", backup=False)
    assert result.ok != edited and ((tmp_path / "kernel-1.traceg").read_bytes() == theirs) == edited
    assert any("other content" in notice for notice in result.report.notices) == edited


def test_process_to_another_container_keeps_earlier_repairs(tmp_path):
    api.repair(folder(tmp_path, raw_kernel([[POST_EXIT_WARP]]), suffix=".trace"))
    assert api.process(tmp_path, to="xz").ok
    assert (
        text_of(tmp_path / "kernel-1.traceg.xz") == text_of(tmp_path / "kernel-1.traceg") != FAULTY
    )
    assert (tmp_path / "kernelslist.g").read_text() == "kernel-1.traceg.xz\n"


def test_process_takes_the_copies_from_the_grouped_list_if_the_raw_one_is_gone(tmp_path):
    source = folder(tmp_path / "in", kernel(), listing=f"{COPY}kernel-1.traceg\n")
    (source / "kernel-1.trace.xz").write_bytes(lzma.compress(raw_kernel()))
    api.process(source, output=tmp_path / "out")
    assert (tmp_path / "out/kernelslist.g").read_text() == f"{COPY}kernel-1.traceg\n"


def test_process_tells_of_raw_kernels_that_the_raw_list_leaves_out(tmp_path):
    folder(tmp_path, raw_kernel(), raw_kernel(), suffix=".trace", listing="kernel-1.trace\n")
    assert "1 raw kernel, from kernel-2.trace on" in api.process(tmp_path).report.notices[0]


@pytest.mark.parametrize(
    ("main", "rule"), [(None, "missing-list"), ("", "empty-list"), (COPY, "empty-list")]
)
def test_the_main_list_is_judged_even_if_another_has_the_kernels(tmp_path, main, rule):
    (tmp_path / "kernel-1-ctx_0xb0.traceg").write_bytes(kernel())
    (tmp_path / "kernelslist_ctx_0xb0.g").write_text(listing := f"{COPY}kernel-1-ctx_0xb0.traceg\n")
    if main is not None:
        (tmp_path / "kernelslist.g").write_text(main)
    assert rules_of(api.check(tmp_path)) == [rule]
    assert api.repair(tmp_path if main is None else tmp_path / "kernelslist.g").ok
    assert (tmp_path / "kernelslist.g").read_text() == listing and api.check(
        tmp_path, strict=True
    ).ok


def test_a_list_cut_inside_a_copys_size(tmp_path):
    folder(tmp_path, kernel(), kernel(), listing=f"kernel-1.traceg\n{COPY[:-3]}")
    assert rules_of(api.check(tmp_path)) == ["truncated-list"]
    assert api.repair(tmp_path).report.summary["kernels"] == 2


def test_a_tree_does_not_pass_over_a_run_that_traced_nothing(tmp_path):
    folder(tmp_path / "b", kernel())
    for name, text in (("a", "kernel id, kernel mangled name\n"), ("results", "cycles,ipc\n")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "stats.csv").write_text(text)
    assert [(each.folder[-1], each.ok) for each in api.check(tmp_path).folders] == [
        ("a", False),
        ("b", True),
    ]


def test_kernels_in_a_subfolder_are_no_trace_folder_of_their_own(tmp_path):
    folder(tmp_path, kernel(), listing="kernel-1.traceg\nkernels/kernel-2.traceg\n")
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/kernel-2.traceg").write_bytes(kernel())
    assert api.check(tmp_path).ok


def test_select_does_not_call_a_faulty_output_ok(cli, tmp_path):
    output = cli(
        "select", folder(tmp_path / "in", FAULTY), "--unique", "-o", tmp_path / "out", status=0
    ).stdout
    assert "post-exit in 1" in output and output.endswith("out: done (1 kernel)\n")


@pytest.mark.parametrize(
    ("kernels", "fix"), [([b"{}"], None), ([b"{}", kernel()], "tracefix repair --drop-broken")]
)
def test_to_drop_every_kernel_is_no_cure(tmp_path, kernels, fix):
    assert api.check(folder(tmp_path, *kernels)).findings[0].fix == fix


def test_repair_says_where_it_did_less_than_was_expected(tmp_path):
    api.repair(folder(tmp_path, kernel(), kernel()[:-60]))
    notices = api.repair(tmp_path, salvage=True, substitute={"F2FP": "F2F"}).report.notices
    assert "undo that first" in notices[0] and "F2FP=F2F changed no line" in notices[1]


def test_rate_may_stand_before_the_path(cli, tmp_path):
    folder(tmp_path / "a", kernel())
    folder(tmp_path / "b", kernel())
    output = cli("stats", "--rate", tmp_path, status=0).stdout
    assert "at 90,000 thread" in output and "b/kernel-1.traceg" in output
    cli("stats", tmp_path, "--rate", "0", status=2)
