"""`convert`, which writes kernels in another container."""

from tests.support.traces import (
    VALID_WARP,
    folder,
    kernel,
    one_warp,
)
from tracefix import api


def test_convert_updates_the_list_and_keeps_its_memcpys(steps, tmp_path):
    assert api.convert(steps, tmp_path / "out", to="tracez").ok
    assert (tmp_path / "out/kernelslist.g").read_text() == (
        steps / "kernelslist.g"
    ).read_text().replace(".traceg", ".tracez")


def test_convert_says_what_is_unsupported(tmp_path):
    swapped = (
        kernel([[VALID_WARP] * 2])
        .replace(b"warp = 0", b"warp = 2")
        .replace(b"warp = 1", b"warp = 0")
        .replace(b"warp = 2", b"warp = 1")
    )
    folder(tmp_path / "in", kernel().replace(b"\nwarp", b"\n\nwarp"), swapped, one_warp(VALID_WARP))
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
