"""`select --sample`: which launches it keeps, and what it says about them."""

import io

import pytest

from tests.support.launches import (
    BASE,
    EXIT,
    FADD,
    launch,
    load,
    log_of,
    rows_of,
    store,
    training,
    uneven_blocks,
    weights_of,
)
from tests.support.traces import folder, kernel, one_warp, snapshot
from tracefix import api


def sample_of(tmp_path, *kernels):
    result = api.select(folder(tmp_path / "in", *kernels), tmp_path / "out", sample=True)
    return result, weights_of(tmp_path / "out")


def test_repeated_steps_keep_a_cold_and_a_warm_launch_of_each_kernel(cli_json, tmp_path):
    found = cli_json("select", training(tmp_path / "in"), "--sample", "-o", tmp_path / "out")
    assert weights_of(tmp_path / "out") == {1: 1, 2: 1, 3: 1, 4: 19, 5: 19, 6: 19}
    expected = {"launches": 60, "launches_kept": 6, "work_kept": 0.1, "instruction_error": 0}
    assert found["sample"] == expected
    assert api.check(tmp_path / "out", sim="1.3", strict=True).ok


@pytest.mark.parametrize("steps", [3, 4, 5, 10])
def test_repeated_steps_keep_at_most_40_percent(tmp_path, steps):
    result = api.select(training(tmp_path / "in", steps), tmp_path / "out", sample=True)
    weights = weights_of(tmp_path / "out")
    assert len(weights) <= 0.4 * 3 * steps and sum(weights.values()) == 3 * steps
    # Below five steps, there is no room for both a cold and a warm launch of each kernel.
    assert ("repeats too few times" in result.changes[-1].accuracy) == (steps < 5)
    log = io.BytesIO(log_of(tmp_path / "out").encode())
    assert api.estimate(log, tmp_path / "out").metrics["gpu_sim_cycle"].reliable == (steps >= 5)


def test_more_is_kept_if_the_instructions_would_be_miscounted(tmp_path):
    result, weights = sample_of(tmp_path, *(launch(adds=100 + 5 * n) for n in range(3)))
    assert len(weights) > 1 and abs(result.sample.instruction_error) <= 0.01
    assert "drift" in result.changes[-1].accuracy


@pytest.mark.parametrize(("launches", "weights"), [(4, {1: 4}), (20, {1: 1, 2: 19})])
def test_of_equally_cold_launches_the_first_stands_only_for_a_few(tmp_path, launches, weights):
    assert sample_of(tmp_path, *(launch(data=data) for data in range(launches)))[1] == weights


def test_a_launch_is_kept_only_to_warm_the_cache(tmp_path):
    # Each "b" finds data that an "a" has just loaded, but the first "a" loads other data.
    pairs = [launch(name, data) for data in range(1, 20) for name in "ab"]
    _, weights = sample_of(tmp_path, launch("a", 0), *pairs)
    assert list(weights) == [1, 2, 3] and (weights[1] + weights[2], weights[3]) == (20, 19)


@pytest.mark.parametrize("other", [{"adds": 40}, {"stride": 128}])
def test_launches_of_one_shape_with_other_work_are_kept_apart(tmp_path, other):
    kernels = [launch(data=n, **(other if n % 4 == 3 else {})) for n in range(20)]
    assert sample_of(tmp_path, *kernels)[1] == {1: 1, 2: 14, 4: 1, 8: 4}


@pytest.mark.parametrize(
    ("usual", "slower"),
    [
        (load(BASE, 32), load(BASE, 128)),
        (load(BASE, 1, "ATOMG.E.ADD"), load(BASE, 0, "ATOMG.E.ADD")),
        (FADD, FADD.replace("FADD", "MUFU.RCP")),
        (FADD, FADD.replace("FADD", "DADD")),
    ],
)
def test_equal_counts_that_take_longer_are_kept_apart(tmp_path, usual, slower):
    kernels = [one_warp([slower if n < 5 else usual] * 10 + [EXIT]) for n in range(20)]
    _, weights = sample_of(tmp_path, *kernels)
    assert sum(weight for number, weight in weights.items() if number <= 5) == 5


def uneven_warps(busy):
    return kernel([[[FADD] * (40 if warp in busy else 1) + [EXIT] for warp in range(16)]])


def uneven_opcodes(busy):
    return uneven_blocks(busy, [FADD.replace("FADD", "MUFU.RCP")] * 10, [FADD] * 10)


def uneven_conflicts(busy):
    return uneven_blocks(busy, [load(0, 128, "LDS")] * 10, [load(0, 4, "LDS")] * 10)


@pytest.mark.parametrize(
    ("make", "first", "later"),
    [
        (uneven_blocks, {0, 1, 2, 3}, {0, 2, 4, 6}),
        (uneven_warps, {0, 1, 2, 3}, {0, 4, 8, 12}),
        (uneven_opcodes, {0, 1, 2, 3}, {0, 2, 4, 6}),
        (uneven_conflicts, {0, 1, 2, 3}, {0, 2, 4, 6}),
    ],
)
def test_equal_totals_in_other_blocks_or_warps_are_kept_apart(tmp_path, make, first, later):
    # On two SMs of 1.3, taking the first kind for the later one gave 32% to 70% too few cycles.
    assert sample_of(tmp_path, *[make(first)] * 4, *[make(later)] * 16)[1] == {1: 4, 5: 16}


@pytest.mark.parametrize(
    ("blocks", "first", "later"),
    [
        (8, lambda block, n: 4 * block + n % 4, lambda block, n: n),
        (1, lambda block, n: n // 2, lambda block, n: n % 16),
        (4, lambda block, n: 32 * (block // 2) + n, lambda block, n: 32 * (block % 2) + n),
    ],
)
@pytest.mark.parametrize("access", [load, store])
def test_equal_accesses_with_other_reuse_are_kept_apart(tmp_path, access, blocks, first, later):
    # On 1.3, taking one such kind for the other put the L1 misses off by up to 67%.
    def made(row):
        warps = (
            [access(BASE + 1024 * row(block, n), 32) for n in range(32)] for block in range(blocks)
        )
        return kernel([[[*lines, EXIT]] for lines in warps])

    _, weights = sample_of(tmp_path, *[made(first)] * 4, *[made(later)] * 16)
    assert sum(weight for number, weight in weights.items() if number <= 4) == 4


def loading_the_stores_of(other):
    """Each of four thread blocks stores an array, and loads that of the block `other` later."""
    arrays = [BASE + 4096 * block for block in range(4)] * 2
    return kernel([[[store(arrays[n], 32), load(arrays[n + other], 32), EXIT]] for n in range(4)])


def around_a_barrier(*before):
    """Each warp runs this many of its 40 additions before a barrier."""
    barrier = "0050 ffffffff 0 BAR.SYNC 0 0"
    return kernel([[[*[FADD] * n, barrier, *[FADD] * (40 - n), EXIT] for n in before]])


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (loading_the_stores_of(0), loading_the_stores_of(1)),
        (around_a_barrier(40, 40), around_a_barrier(0, 40)),
        (one_warp([FADD] * 40 + [EXIT]), one_warp([FADD.replace("R2", "R3")] * 40 + [EXIT])),
    ],
    ids=["stores", "barrier", "registers"],
)
def test_equal_work_that_waits_for_other_things_is_kept_apart(tmp_path, first, later):
    # On 1.3, taking one such kind for the other put the cycles off by 44% to 107%.
    _, weights = sample_of(tmp_path, *[first] * 4, *[later] * 16)
    assert sum(weight for number, weight in weights.items() if number <= 4) == 4


def test_a_long_block_at_the_end_of_a_large_grid_is_another_group(tmp_path):
    first, last = (uneven_blocks({at}, [FADD] * 90, [FADD] * 9, blocks=1000) for at in (0, 999))
    result, weights = sample_of(tmp_path, *[first] * 3, *[last] * 3)
    assert weights == {1: 3, 4: 3} and "2 groups" in result.changes[-1].accuracy


def test_slowly_growing_launches_are_counted_within_one_percent(tmp_path):
    result, weights = sample_of(tmp_path, *(launch(adds=100 + n) for n in range(80)))
    weighted = sum(weight * (101 + number) for number, weight in weights.items())
    error = weighted / sum(102 + n for n in range(80)) - 1
    assert result.sample.instruction_error == pytest.approx(error) and abs(error) < 0.01
    assert sum(weights.values()) == 80 and len(weights) <= 32


def test_launches_that_all_differ_are_all_kept_and_the_report_says_why(tmp_path):
    result, weights = sample_of(tmp_path, *(launch(adds=2**n) for n in range(8)))
    assert list(weights.values()) == [1] * 8
    assert "differ too much" in result.changes[-1].accuracy


def test_the_same_input_gives_the_same_sample(cli, tmp_path):
    traces = folder(tmp_path / "in", *(launch("ab"[n % 2], n % 7, 50 + n % 9) for n in range(60)))
    for jobs in (1, 2):
        cli("select", traces, "--sample", "-j", jobs, "-o", tmp_path / str(jobs), status=0)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "2")


def test_other_filters_choose_what_is_sampled(tmp_path):
    api.select(training(tmp_path / "in"), tmp_path / "out", sample=True, kernels="31-", name="b")
    assert [(row["name"], row["launches"]) for row in rows_of(tmp_path / "out")] == [
        ("b", "1"),
        ("b", "9"),
    ]


@pytest.mark.parametrize(
    ("flags", "said"), [([], "kernel-2.traceg is missing or damaged"), (["--unique"], "combined")]
)
def test_refusals_write_nothing(cli, tmp_path, flags, said):
    traces = folder(tmp_path / "in", launch(), launch()[:-40])
    output = tmp_path / "out"
    assert said in cli("select", traces, "--sample", *flags, "-o", output, status=2).stderr
    assert not output.exists()


@pytest.mark.parametrize("container", ["xz", "tracez"])
def test_every_container_gives_the_same_sample_or_is_refused_if_cut(tmp_path, container):
    api.convert(training(tmp_path / "in", steps=5), tmp_path / "packed", to=container)
    api.select(tmp_path / "packed", tmp_path / "out", sample=True)
    assert weights_of(tmp_path / "out") == {1: 1, 2: 1, 3: 1, 4: 4, 5: 4, 6: 4}
    (file,) = (tmp_path / "packed").glob("kernel-9.*")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(api.TracefixError, match="missing or damaged"):
        api.select(tmp_path / "packed", tmp_path / "other", sample=True)


@pytest.mark.parametrize(
    ("name", "fewest", "most"), [("torch-linear", 13, 52), ("rodinia-bfs", 14, 16)]
)
def test_real_sets(shared, tmp_path, name, fewest, most):
    sample = api.select(shared(name), tmp_path / "out", sample=True).sample
    assert fewest <= sample.launches_kept <= most and abs(sample.instruction_error) < 0.01
