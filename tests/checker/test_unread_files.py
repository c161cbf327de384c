"""No flag or setting makes a file that was not read count as "ok"."""

import lzma

import pytest

from tests.support.cases import flipped, xz
from tests.support.settings import SILENCERS, with_settings
from tests.support.traces import (
    kernel,
    raw_kernel,
)
from tracefix import api


def write_unread(path, what):
    """Add a second kernel that cannot be checked, or spoil the list."""
    second, listing = path / "kernel-2.traceg", path / "kernelslist.g"
    listing.write_text("kernel-1.traceg\nkernel-2.traceg\n")
    match what:
        case "corrupt xz":
            second.write_bytes(flipped(xz(kernel()), 40))
        case "truncated xz":
            second.write_bytes(lzma.compress(kernel())[:-30])
        case "truncated text":
            second.write_bytes(kernel()[:-200])
        case "truncated list":
            listing.write_text("kernel-1.traceg\nkernel-2.tra")
        case "not a trace":
            second.write_bytes(b"{}")
        case "raw":
            second.write_bytes(raw_kernel())
        case "raw with a stray line":
            second.write_bytes(raw_kernel() + b"stray\n")
        case "dangling link":
            second.symlink_to("nowhere")
        case "UTF-16 list":
            listing.write_text("kernel-1.traceg\n", encoding="utf-16")
        case "no list":
            listing.unlink()
        case "empty list":
            listing.write_text("")
        case "no kernel":
            (path / "kernel-1.traceg").unlink()


UNREAD = ["corrupt xz", "truncated xz", "not a trace", "raw", "raw with a stray line"]
UNREAD += ["dangling link", "UTF-16 list", "no kernel"]
ABSENT = ["missing kernel", "no list", "empty list", "truncated text", "truncated list"]


@pytest.mark.parametrize("settings", SILENCERS.values(), ids=SILENCERS)
@pytest.mark.parametrize("what", UNREAD + ABSENT)
def test_found_settings_cannot_pass_what_was_not_read(tmp_path, cli, settings, what):
    path = with_settings(tmp_path, settings, kernel())
    write_unread(path, what)
    cli("check", path, status=1)


@pytest.mark.parametrize("settings", SILENCERS.values(), ids=SILENCERS)
@pytest.mark.parametrize("what", UNREAD + ABSENT)
def test_named_settings_can_pass_only_what_is_absent(tmp_path, settings, what):
    path = with_settings(tmp_path, settings, kernel())
    write_unread(path, what)
    assert api.check(path, config=tmp_path / "tracefix.yaml").ok == (what in ABSENT)


def test_found_settings_are_told_what_they_cannot_do(tmp_path):
    report = api.check(with_settings(tmp_path, "ignore: [Missing-Kernel, post-exit]"))
    assert report.ok and "cannot turn off or lower missing-kernel." in report.notices[0]
