"""What must hold after the repair of any generated kernel."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import traces
from tests.support.properties import reading_of, scratch
from tests.support.strategies import damaged, kernels
from tracefix import api


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda fd: None)


@settings(max_examples=60)
@given(kernels(after_exit=True), st.data())
def test_a_repaired_folder_passes_and_a_second_repair_changes_nothing(made, data):
    allowed = data.draw(
        st.fixed_dictionaries({"salvage": st.booleans(), "drop_after_exit": st.booleans()})
    )
    with scratch() as folder:
        traces.folder(folder, traces.kernel(), data.draw(damaged(made.grouped())))
        assert api.repair(folder, drop_broken=True, jobs=1, **allowed).ok
        assert traces.rules_of(api.check(folder, jobs=1)) == []
        repaired = traces.snapshot(folder, backups=True)
        assert api.repair(folder, drop_broken=True, jobs=1, **allowed).changes == []
        assert traces.snapshot(folder, backups=True) == repaired


def work_of(text):
    """What each lane runs, and where it reads or writes, in order."""
    work = {}
    for warp in reading_of(text).warps:
        for _, line in warp.lines:
            lanes = [lane for lane in range(32) if line.mask >> lane & 1]
            for lane, address in zip(lanes, line.addresses or [None] * 32, strict=False):
                if line.opcode != "EXIT":
                    step = (line.pc, line.opcode, address)
                    work.setdefault((warp.block, warp.id, lane), []).append(step)
    return work


@settings(max_examples=60)
@given(kernels(after_exit=True), st.booleans())
def test_the_default_repair_keeps_every_instruction_that_a_lane_ran(made, crlf):
    text = made.grouped()
    with scratch() as folder:
        traces.folder(folder, text.replace(b"\n", b"\r\n") if crlf else text)
        assert api.repair(folder, jobs=1).ok
        assert work_of((folder / "kernel-1.traceg").read_bytes()) == work_of(text)
