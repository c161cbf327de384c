"""Writing to another folder with `-o`, and resuming there."""

import pytest

from tests.support import traces
from tests.support.faults import crashed_run, killed_before_the_end, raw_run
from tests.support.traces import VALID, snapshot
from tracefix import api
from tracefix.api import TracefixError

KERNEL = "kernel-1.traceg"


@pytest.mark.parametrize("command", ["repair", "select", "convert --to xz", "process"])
def test_an_output_that_holds_other_traces_is_refused(command, tmp_path, cli):
    path, out = crashed_run(tmp_path / "traces"), traces.folder(tmp_path / "out", VALID)
    before = snapshot(tmp_path)
    assert "is not empty" in cli(*command.split(), path, "-o", out, status=2).stderr
    assert "is not a folder" in cli(*command.split(), path, "-o", out / KERNEL, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before


def test_an_output_is_gone_on_with_only_by_the_same_command(path, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    killed_before_the_end(lambda: api.repair(path, output=out), out)
    with pytest.raises(TracefixError, match="is not empty"):
        api.repair(path, output=out, drop_after_exit=True)
    assert api.repair(path, output=out).ok
    with pytest.raises(TracefixError, match="is not empty"):
        api.repair(path, output=out)


def test_process_goes_on_in_its_own_output(tmp_path):
    path, out = raw_run(tmp_path / "traces"), tmp_path / "out"
    assert api.process(path, output=out).written
    assert api.process(path, output=out).written == []
    with pytest.raises(TracefixError, match="other traces"):
        api.process(raw_run(tmp_path / "other"), output=out)


def test_an_output_that_gets_no_kernel_says_why(tmp_path):
    raw = traces.raw_kernel(grid_dim="what")
    path = traces.folder(tmp_path / "traces", raw, suffix=".trace")
    assert traces.rules_of(api.repair(path, output=tmp_path / "out").report) == ["bad-header"]


def test_an_output_whose_list_names_only_missing_kernels_is_not_ok(tmp_path):
    path = traces.folder(tmp_path / "traces", listing="kernel-1.traceg\nkernel-2.traceg\n")
    (path / "kernel-2.trace").write_bytes(traces.raw_kernel()[:-9])
    assert "missing-kernel" in traces.rules_of(api.repair(path, output=tmp_path / "out").report)
