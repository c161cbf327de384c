"""What the synchronisation checker reports, what it reads, and how much it holds."""

import pytest

from tests.support import sync_lines, traces
from tests.support.hopper import clustered, ring
from tests.support.sync_lines import MBARRIER, RANK, arrive, bar, expect, hopper, init, load, wait
from tracefix import api
from tracefix.checker import parts
from tracefix.trace import _scanner, events, limits

USE, STALL = [init(), arrive(), wait()], [init(2), arrive(), wait()]


def findings_of(tmp_path, text, jobs=1, **options):
    return api.check(traces.folder(tmp_path, text, **options), sim="2.0", jobs=jobs).findings


def separate(*blocks):
    """A kernel in which each thread block is a cluster."""
    return hopper(*blocks, clusters=[((x, 0, 0), 0) for x in range(len(blocks))])


@pytest.mark.parametrize(
    ("warps", "message"),
    [
        (
            [[init(3), arrive()], [arrive(), wait()]],
            "warp 1 waits forever for phase 1 of the mbarrier at 0x400, "
            "which gets 2 of its 3 arrivals",
        ),
        (
            [[init(), expect(64), load(64), wait(0), expect(64), load(16), wait(1)]],
            "warp 0 waits forever for phase 2 of the mbarrier at 0x400, "
            "which gets 1 of its 1 arrival and 16 of its 64 bytes",
        ),
        (
            [[wait(), init()]],
            "warp 0 waits forever for the mbarrier at 0x400, which no warp initialises first",
        ),
        (
            [[init(2), arrive(form="OPTOUT.A1T0")], [arrive(), wait(0), arrive(), wait(1)]],
            "warp 1 waits forever for phase 2 of the mbarrier at 0x400, which gets 1 of its 2 "
            "arrivals. The kernel uses mbarrier.arrive_drop (OPTOUT), which release 2.0 takes for "
            "a plain arrival, so later phases wait for the threads that have left",
        ),
        (
            [[bar(3, 96)], [bar(3, 96)]],
            "warp 0 waits forever at barrier 3, which needs 96 threads and gets 64",
        ),
        (
            [[bar(1), bar(2)], [bar(2), bar(1)]],
            "warp 0 waits forever at barrier 1, "
            "which needs the block's 2 unfinished warps and gets 1",
        ),
    ],
)
def test_the_message_says_what_a_warp_waits_for_and_what_arrived(tmp_path, warps, message):
    (finding,) = findings_of(tmp_path, hopper(warps))
    assert (finding.severity, finding.message) == ("error", message)


def test_the_warp_that_holds_up_the_others_is_named(tmp_path):
    other = RANK + MBARRIER
    text = hopper([[init(), wait()]], [[init(2, other), arrive(other), wait(0, other), arrive()]])
    (finding,) = findings_of(tmp_path, text)
    assert "the mbarrier at 0x1000400, which gets 1 of its 2 arrivals" in finding.message
    assert text.decode().split("\n")[finding.line - 1] == wait(0, other)


def test_a_warp_that_arrives_and_then_waits_counts_twice(tmp_path):
    assert not findings_of(tmp_path, hopper([[bar(1, 64, "ARV"), bar(1, 64), bar(0)], [bar(0)]]))


def test_a_poll_takes_the_parity_of_its_own_lane(tmp_path):
    """As cuBLAS's last wait, which only the lanes that failed repeat. Lane 0's value is then 0."""
    by_lane_2 = wait([0, 0, 1]).replace("00000001", "00000004", 1)
    assert not findings_of(tmp_path, hopper([[init(phase=1), arrive(), by_lane_2]]))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\n", b"\r\n"),
        (b" SYNCS", b"  SYNCS"),
        (b"0130 00000001", b"0x130 1"),
        (b"warp = 0\n", b""),
    ],
)
def test_other_spellings_give_the_same_result(tmp_path, old, new):
    def messages(name, warp):
        findings = findings_of(tmp_path / name, hopper([warp]).replace(old, new))
        return [finding.message for finding in findings if finding.rule == "sync-deadlock"]

    assert messages("valid", USE) == []
    assert messages("damaged", STALL) == [
        "warp 0 waits forever for phase 1 of the mbarrier at 0x400, which gets 1 of its 2 arrivals"
    ]


@pytest.mark.parametrize("container", ["text", "xz", "tracez"])
def test_the_result_is_the_same_for_any_jobs(tmp_path, monkeypatch, container):
    monkeypatch.setattr(parts, "MIN_PART_BYTES", 1000)
    text = separate(*[[USE], [USE], [STALL], [USE * 2]] * 10)
    expected = [(each.rule, each.line, each.count) for each in findings_of(tmp_path / "a", text)]
    assert [(rule, count) for rule, _, count in expected] == [
        ("bad-mbarrier", 10),
        ("sync-deadlock", 10),
    ]
    api.convert(traces.folder(tmp_path / "b", text), to=container, output=tmp_path / "c")
    for jobs in (1, 3):
        findings = api.check(tmp_path / "c", sim="2.0", jobs=jobs).findings
        assert [(each.rule, each.line, each.count) for each in findings] == expected


@pytest.mark.parametrize("cluster", [(4, 1, 1), (2, 2, 1), (1, 2, 2)])
def test_only_open_clusters_count_towards_the_limit(tmp_path, monkeypatch, cluster):
    monkeypatch.setattr(limits, "SYNC_EVENTS", 600)
    assert not findings_of(tmp_path, clustered(ring(4), (4, 2, 40), cluster))


def test_repeated_polls_count_once(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SYNC_EVENTS", 100)
    polls = [wait(), wait().replace("0130", "0140")] * 500
    assert not findings_of(tmp_path, hopper([[init(), arrive(), *polls]]))


@pytest.mark.parametrize("blocks", [[[[init(), *[arrive()] * 100]]], [[[arrive()]]] * 4])
def test_a_kernel_past_the_limit_is_said_to_be_unchecked(tmp_path, monkeypatch, blocks):
    monkeypatch.setattr(limits, "SYNC_EVENTS", 100)
    (finding,) = findings_of(tmp_path, hopper(*blocks))
    assert (finding.rule, finding.severity) == ("sync-deadlock", "warning")
    assert "was not checked" in finding.message


@pytest.mark.parametrize(
    ("text", "is_read_again"),
    [
        (traces.VALID, False),
        (hopper([[bar(), bar()]] * 2), False),
        (hopper([[bar(1, 96)]], name="nvjet_tst"), False),
        (hopper([[bar(1, 32)]]), True),
    ],
)
def test_a_kernel_that_cannot_stall_is_read_once(tmp_path, monkeypatch, text, is_read_again):
    scans = []
    monkeypatch.setattr(events, "_scan", lambda *arguments, **_: scans.append(arguments) or ())
    findings_of(tmp_path, text)
    assert bool(scans) == is_read_again


def test_a_truncated_kernel_gets_no_second_finding(tmp_path):
    text = hopper([[init(), wait()], [arrive()]])
    (finding,) = findings_of(tmp_path, text[: text.index(b"warp = 1")])
    assert finding.rule == "truncated-kernel"


def test_a_barrier_in_a_register_is_repaired(tmp_path):
    path = traces.folder(tmp_path, hopper([[sync_lines.bar_in_register(1)]] * 2))
    (finding,) = api.check(path, sim="2.0").findings
    assert (finding.rule, finding.fix) == ("sync-deadlock", "tracefix repair --sim 2.0")
    api.repair(path, sim="2.0")
    assert not api.check(path, sim="2.0").findings


def test_a_real_copy_between_shared_memories_is_only_a_warning(shared):
    (finding,) = api.check(shared("v6-s2s/grouped"), sim="2.0").findings
    assert finding.severity == "warning"
    assert "0 of its 256 bytes. The bytes come from a copy between shared" in finding.message


@pytest.mark.parametrize(("packed", "turn"), [(b"\0", 1), (bytes(16), 1), (b"", 0)])
def test_the_replay_refuses_what_the_scanner_cannot_write(packed, turn):
    with pytest.raises(ValueError, match="whole thread blocks"):
        _scanner.replay(packed, turn, False)
