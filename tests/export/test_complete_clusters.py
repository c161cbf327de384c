"""`--blocks`, `--reproduce` and `--salvage` never leave a warp waiting for one that is gone."""

import random
import re

import pytest

from tests.support.hopper import clustered, ring
from tests.support.traces import decoded, folder, rules_of
from tracefix import api

pytestmark = pytest.mark.usefixtures("quick_writes")

KERNEL = "kernel-1.traceg"
SYNCHRONISATION = {"sync-deadlock", "bad-mbarrier"}
PAIRS = clustered(ring(2), (6, 1, 1), (2, 1, 1))
# In the file, the thread blocks of these two clusters are in the order A A B B A A B B.
SQUARES = clustered(ring(4), (4, 2, 1), (2, 2, 1))
# The kernels of v6-zoo with mbarriers: a pipeline, two TMA loads, a multicast, a remote arrival.
REAL_KERNELS = [3, 4, 5, 6, 7]


def rules_found(path):
    findings = api.check(path, sim="2.0").findings
    return {finding.rule for finding in findings if finding.severity != "note"}


def first_blocks(text, count):
    return b"".join(re.split(rb"(?<=#END_TB\n)", text)[:count])


def blocks_in(path):
    return (path / KERNEL).read_bytes().count(b"#BEGIN_TB")


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        (PAIRS, 1, clustered(ring(2), (2, 1, 1), (2, 1, 1))),
        (PAIRS, 3, clustered(ring(2), (4, 1, 1), (2, 1, 1))),
        (PAIRS, 5, PAIRS),
        (SQUARES, 2, clustered(ring(4), (2, 2, 1), (2, 2, 1))),
        (first_blocks(PAIRS, 3), 1, clustered(ring(2), (2, 1, 1), (2, 1, 1))),
    ],
    ids=["1 of 6", "3 of 6", "5 of 6", "clusters that span y", "a truncated kernel"],
)
def test_blocks_are_rounded_up_to_clusters(text, wanted, expected, tmp_path):
    assert api.select(folder(tmp_path / "all", text), tmp_path / "part", blocks=wanted).ok
    assert (tmp_path / "part" / KERNEL).read_bytes().split() == expected.split()
    assert rules_found(tmp_path / "part") == set()


@pytest.mark.parametrize(
    "text",
    [first_blocks(PAIRS, 1), first_blocks(SQUARES, 2), first_blocks(SQUARES, 5)],
    ids=["half a pair", "one row of a square", "three blocks of a square"],
)
def test_part_of_a_cluster_is_not_selected(text, tmp_path):
    result = api.select(folder(tmp_path / "all", text), tmp_path / "part", blocks=1)
    assert not result.ok and "copied unchanged" in result.report.findings[0].message
    assert (tmp_path / "part" / KERNEL).read_bytes() == text


@pytest.mark.parametrize("size", [1, 2])
def test_a_wrong_block_id_does_not_change_the_size_of_the_clusters(size, tmp_path):
    valid = clustered(ring(size), (6, 1, 1), (size, 1, 1))
    path = folder(tmp_path / "in", valid.replace(b"block = %d,0,0" % size, b"block = 3,0,0"))
    assert api.select(path, output=tmp_path / "out", blocks=1).ok
    assert blocks_in(tmp_path / "out") == size
    assert api.repair(path, sim="2.0", salvage=True).ok
    assert blocks_in(path) == 6 and not rules_found(path) - {"modified-kernel"}


def test_a_reproducer_is_the_cluster_with_the_fault(tmp_path):
    front, _, back = SQUARES.rpartition(b" MOV ")
    source = folder(tmp_path / "all", front + b" UNHEARD " + back)
    api.select(source, tmp_path / "part", reproduce="unknown-opcode", sim="2.0")
    assert blocks_in(tmp_path / "part") == 4
    assert rules_found(tmp_path / "part") == {"unknown-opcode", "inconsistent-pc"}


def test_salvage_keeps_the_clusters_that_are_complete(tmp_path):
    folder(tmp_path, first_blocks(SQUARES, 7))
    assert api.repair(tmp_path, sim="2.0", salvage=True).ok
    assert blocks_in(tmp_path) == 4
    assert rules_found(tmp_path) <= {"modified-kernel"}


def test_salvage_is_not_suggested_if_no_cluster_is_complete(tmp_path):
    unfinished = PAIRS.replace(b"ffffffff 0 EXIT", b"0000ffff 0 EXIT")
    folder(tmp_path, unfinished, PAIRS)
    (finding,) = api.check(tmp_path, sim="2.0").findings
    assert finding.rule == "missing-exit" and "nothing can be salvaged" in finding.message
    assert finding.fix == "tracefix repair --sim 2.0 --drop-broken"
    assert rules_of(api.repair(tmp_path, sim="2.0", salvage=True).report) == ["missing-exit"]
    assert (tmp_path / KERNEL).read_bytes() == unfinished


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("name", ["v6-zoo", "v6-opt-spin2"])
def test_the_first_blocks_of_real_kernels_run(shared, tmp_path, name, blocks):
    assert api.select(shared(f"{name}/grouped"), tmp_path, kernels="1-8", blocks=blocks).ok
    assert rules_found(tmp_path) == set()


@pytest.mark.parametrize("number", REAL_KERNELS)
def test_no_part_of_a_truncated_real_kernel_stalls(shared, tmp_path, number):
    (path,) = shared("v6-zoo/grouped").glob(f"kernel-{number}-*")
    text, chance = decoded(path), random.Random(number)
    ends = [chance.randrange(text.index(b"insts"), len(text) - 20) for _ in range(2)]
    ends += [len(first_blocks(text, count)) for count in range(1, text.count(b"#END_TB"))]
    for end in ends:
        source = folder(tmp_path / f"{end}", text[:end])
        api.select(source, tmp_path / f"{end}-selected", blocks=1)
        assert not rules_found(tmp_path / f"{end}-selected") & SYNCHRONISATION
        is_salvaged = api.repair(source, sim="2.0", salvage=True).ok
        assert rules_found(source) <= {"modified-kernel" if is_salvaged else "truncated-kernel"}
