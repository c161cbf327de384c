"""The verdict, exit status and suggested fix that `check` gives for folders and trees."""

import pytest

from tests.support.traces import FAULTY, VALID_WARP, folder, kernel, rules_of
from tracefix import api


def test_one_bad_file_does_not_stop_the_run(cli_json, tmp_path):
    folder(tmp_path, bytes(range(256)) * 9, b"", FAULTY)
    (tmp_path / "kernel-2.traceg").unlink()
    (tmp_path / "kernel-2.traceg").symlink_to("nowhere")
    findings = cli_json("check", tmp_path, status=1)["findings"]
    assert [each["rule"] for each in findings] == ["bad-header", "unreadable-file", "post-exit"]
    assert "binary data" in findings[0]["message"]
    assert len(cli_json("repair", tmp_path, status=1)["written"]) == 1


def test_a_kernel_with_old_mac_line_ends_is_not_taken_for_a_truncated_one(cli, tmp_path):
    assert (
        "end in CR alone"
        in cli("check", folder(tmp_path, kernel().replace(b"\n", b"\r")), status=1).stdout
    )


def test_what_was_not_read_is_not_clean_whichever_rules_are_on(cli, tmp_path):
    folder(tmp_path, b"\0" * 100)
    assert "bad-header" in cli("check", tmp_path, "--select", "post-exit", status=1).stdout


def test_a_tree_has_a_verdict_for_each_folder(cli, cli_json, tmp_path):
    folder(tmp_path / "hw_run/bfs/traces", kernel())
    folder(tmp_path / "hw_run/mlp/traces", FAULTY, FAULTY)
    other = folder(tmp_path / "other", kernel())
    report = cli_json("check", tmp_path / "hw_run", other, other, status=1)
    assert [(each["ok"], each["kernels"]) for each in report["folders"]] == [
        (True, 1),
        (False, 2),
        (True, 1),
    ]
    assert report["findings"][0]["file"] == "mlp/traces/kernel-1.traceg"
    assert cli("check", tmp_path).stdout.endswith("3 folders, 1 failed\n")


def test_strict_fails_on_warnings(cli, tmp_path):
    folder(tmp_path, kernel(), kernel(), listing="kernel-1.traceg\n")
    cli("check", tmp_path, status=0)
    cli("check", tmp_path, "--strict", status=1)


def test_one_wrong_byte_among_repeated_lines_is_found(cli_json, tmp_path):
    text = kernel([[VALID_WARP] * 8] * 6)
    start = text.index(b"thread block = 3")
    for at in range(start, start + 260):
        folder(tmp_path, text[:at] + b"?" + text[at + 1 :])
        # In place of a warp's last newline it is a surplus token, which every simulator ignores.
        harmless = text[at - 1 : at + 2] == b" \n\n"
        # After the block's x, it leaves y and z at 0, which they are.
        harmless |= len("thread block = 3") <= at - start <= len("thread block = 3,0,0")
        assert cli_json("check", tmp_path, "--strict")["ok"] == harmless


PAGE_MEMCPY = "MemcpyHtoD,0x00007f0000001000,4096\n"


@pytest.mark.parametrize(
    ("main", "rule"), [(None, "missing-list"), ("", "empty-list"), (PAGE_MEMCPY, "empty-list")]
)
def test_the_main_list_is_checked_even_if_another_has_the_kernels(tmp_path, main, rule):
    (tmp_path / "kernel-1-ctx_0xb0.traceg").write_bytes(kernel())
    (tmp_path / "kernelslist_ctx_0xb0.g").write_text(
        listing := f"{PAGE_MEMCPY}kernel-1-ctx_0xb0.traceg\n"
    )
    if main is not None:
        (tmp_path / "kernelslist.g").write_text(main)
    assert rules_of(api.check(tmp_path)) == [rule]
    assert api.repair(tmp_path if main is None else tmp_path / "kernelslist.g").ok
    assert (tmp_path / "kernelslist.g").read_text() == listing and api.check(
        tmp_path, strict=True
    ).ok


def test_a_list_truncated_inside_a_memcpy_size(tmp_path):
    folder(tmp_path, kernel(), kernel(), listing=f"kernel-1.traceg\n{PAGE_MEMCPY[:-3]}")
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


@pytest.mark.parametrize(
    ("kernels", "fix"), [([b"{}"], None), ([b"{}", kernel()], "tracefix repair --drop-broken")]
)
def test_to_drop_every_kernel_is_no_fix(tmp_path, kernels, fix):
    assert api.check(folder(tmp_path, *kernels)).findings[0].fix == fix
