"""A pipe or a device in the place of a kernel, a kernel list or the statistics."""

import os

import pytest

from tests.support import traces
from tests.support.limited_process import errors


@pytest.fixture(params=["pipe", "device"])
def put_in_place_of(request):
    def put(path):
        path.unlink(missing_ok=True)
        os.mkfifo(path) if request.param == "pipe" else path.symlink_to("/dev/zero")

    return put


@pytest.mark.parametrize("name", ["kernel-1.traceg", "kernelslist.g"])
def test_a_pipe_or_device_for_a_kernel_or_list(tmp_path, put_in_place_of, name):
    folder = traces.folder(tmp_path, traces.kernel())
    put_in_place_of(folder / name)
    for command in ("check", "repair", "stats"):
        assert "regular file" in errors(command, folder)["unreadable-file"]


@pytest.mark.parametrize("name", ["kernel-1.trace", "kernelslist"])
def test_a_pipe_or_device_for_a_raw_kernel_or_list(tmp_path, put_in_place_of, name):
    folder = traces.folder(tmp_path, traces.raw_kernel(), suffix=".trace")
    put_in_place_of(folder / name)
    assert any("regular file" in message for message in errors("process", folder).values())


def test_a_pipe_or_device_for_the_statistics_is_no_witness(tmp_path, put_in_place_of):
    folder = traces.folder(tmp_path / "traces", traces.kernel())
    put_in_place_of(folder / "stats.csv")
    assert errors("check", folder, status=0) == {}
    assert errors("repair", folder, "-o", tmp_path / "copy", status=0) == {}
