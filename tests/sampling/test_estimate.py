"""`estimate`: its figures, their marks, and the logs that it refuses."""

import csv
import gzip
import io
import random
import re
from functools import partial
from itertools import combinations

import pytest

from tests.support.launches import BASE, EXIT, launch, load, local, log_of, training, uneven_blocks
from tests.support.simulator_logs import FINISHED
from tests.support.traces import FIXTURES, folder, kernel, one_warp
from tracefix import api

CYCLES, L2_MISSES = "gpu_sim_cycle", "L2_total_cache_misses"


@pytest.fixture
def sample(tmp_path):
    api.select(training(tmp_path / "in"), tmp_path / "sample", sample=True)
    return tmp_path / "sample"


def metrics_of(sample, log=None):
    return api.estimate(io.BytesIO((log or log_of(sample)).encode()), sample).metrics


def reliable(metrics):
    return {name for name, metric in metrics.items() if metric.reliable}


def with_two_streams(log):
    """The second kernel starts on another stream before the first has ended."""
    log = log.replace("uid: 2", "uid: 2 cuda_stream_id: 7")
    return re.sub(r"(?s)(Destroy.*?)(Processing.*?)(?=Destroy)", r"\2\1", log, count=1)


def test_totals_are_weighted_differences_and_ratios_come_from_their_parts(sample):
    metrics = metrics_of(sample)
    assert {name: metric.estimate for name, metric in metrics.items()} == {
        CYCLES: 3 * 300 + 57 * 100,
        "gpu_sim_insn": 60 * 22 * 32,
        "gpu_ipc": 6.4,
        "L1D_total_cache_accesses": 240,
        "L1D_total_cache_misses": 120,
        "L1D_total_cache_miss_rate": 0.5,
        "L2_total_cache_accesses": 240,
        L2_MISSES: 12,
        "L2_total_cache_miss_rate": 0.05,
    }
    assert reliable(metrics) == set(metrics)


def test_a_real_log_gives_the_totals_of_the_full_simulation(tmp_path):
    api.select(FIXTURES / "sampling/steps", tmp_path / "out", sample=True)
    metrics = api.estimate(FIXTURES / "sampling/sample.log", tmp_path / "out").metrics
    full = {CYCLES: 93224, "gpu_sim_insn": 636440, "L1D_total_cache_misses": 1520}
    assert {name: metrics[name].estimate for name in full} == full
    assert reliable(metrics) >= set(full) and metrics[L2_MISSES].estimate is None


def test_every_format_has_the_figures_and_finds_the_sample(cli, cli_json, sample, tmp_path):
    (log := tmp_path / "run.log").write_text(log_of(sample, cold=[1, 2, 3, 4]))
    found = cli_json("estimate", log, status=0)
    assert (found["launches"], found["launches_simulated"]) == (60, 6)
    assert found["metrics"][L2_MISSES]["estimate"] is None
    text = cli("estimate", "-", input=log.read_bytes(), status=0).stdout
    assert re.search(r"gpu_sim_insn +42,240  reliable", text)
    assert re.search(rf"{L2_MISSES} +not estimated  not reliable", text)
    rows = csv.DictReader(cli("estimate", log, "--format", "csv", status=0).stdout.splitlines())
    assert {row["metric"]: (row["estimate"], row["reliable"]) for row in rows} == {
        name: (str(metric["estimate"] or ""), str(metric["reliable"]).lower())
        for name, metric in found["metrics"].items()
    }


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda log: log[: log.index("uid: 6")], "incomplete: it has the results of 5 of 6"),
        (lambda log: log.removesuffix(FINISHED), "did not reach its normal end"),
        (lambda log: log[log.index("Destroy streams for kernel 2") :], "its start is missing"),
        (
            lambda log: log.replace(FINISHED, "break due to reaching the maximum\n" + FINISHED),
            "incomplete",
        ),
        (lambda log: log.replace("kernel-5", "kernel-8"), "its launch 5 is kernel-8.traceg"),
        (lambda log: log.replace("name: c", "name: d"), "is another kernel"),
        (lambda log: log.replace("insn = 704", "insn = 352", 1), "ran 352 thread instructions"),
        (lambda log: log[: log.rindex("Processing")] + FINISHED, "it has 5 launches"),
        (lambda log: log.replace("cycle = 100", "cycle = nan"), "gpu_sim_cycle for launch 4"),
        (lambda log: log.replace("cycle = 300", "cycle = -300"), "gpu_sim_cycle for launch 1"),
        (lambda log: log.replace("gpu_sim_insn", "insn"), "no valid gpu_sim_insn"),
        (with_two_streams, "concurrently"),
        (lambda log: log * 2, "2 runs"),
        (lambda log: "\0\xff", "names no kernel"),
    ],
)
def test_a_log_that_is_incomplete_or_from_another_sample_is_refused(cli, sample, edit, said):
    result = cli("estimate", "-", sample, input=edit(log_of(sample)), status=2)
    assert said in result.stderr and not result.stdout


def without(words, log):
    return re.sub(f"(?m)^({words}).*\n", "", log)


def with_only_statistics(log):
    names = r"kernel_name = \1 \nkernel_launch_uid = \2 "
    return without("Destroy", re.sub(r"launching kernel name: (\w+) uid: (\d+)", names, log))


@pytest.mark.parametrize("edit", [with_only_statistics, partial(without, "Processing|Destroy")])
def test_a_filtered_log_gives_the_same_figures_and_is_still_compared(sample, edit):
    assert metrics_of(sample, edit(log_of(sample))) == metrics_of(sample)
    with pytest.raises(api.TracefixError, match="is another kernel"):
        metrics_of(sample, edit(log_of(sample).replace("name: c", "name: d")))


def test_running_totals_are_enough(tmp_path):
    api.select(FIXTURES / "sampling/steps", out := tmp_path / "out", sample=True)
    log = (FIXTURES / "sampling/sample.log").read_text()
    assert metrics_of(out, without("gpu_sim_", log)) == metrics_of(out, log)


def test_the_full_run_is_not_mistaken_for_its_sample(sample, tmp_path):
    with pytest.raises(api.TracefixError, match="it has 60 launches"):
        metrics_of(sample, log_of(tmp_path / "in"))
    with pytest.raises(api.TracefixError, match=r"has no weights\.csv"):
        metrics_of(tmp_path / "in")


@pytest.mark.parametrize("line", ["", "L1D_total_cache_misses = inf\n"])
def test_a_counter_that_the_log_lacks_is_not_estimated(sample, line):
    metrics = metrics_of(sample, log_of(sample).replace("L1D_total_cache_misses = 12\n", line))
    missing = {name for name, metric in metrics.items() if metric.estimate is None}
    assert missing == {"L1D_total_cache_misses", "L1D_total_cache_miss_rate"}


@pytest.mark.parametrize(
    ("flush", "ways", "is_reliable"), [(1, 24, True), (0, 24, False), (1, 2, False)]
)
def test_caches_that_the_model_does_not_cover_are_not_reliable(sample, flush, ways, is_reliable):
    options = (
        f"-gpgpu_flush_l1_cache {flush} # \n-gpgpu_cache:dl2 S:32:128:{ways},L:B # \n"
        "-gpgpu_n_mem 8 # \n-gpgpu_n_sub_partition_per_mchannel 2 # \n"
    )
    metrics = metrics_of(sample, log_of(sample, options=options))
    assert metrics[CYCLES].reliable == metrics[L2_MISSES].reliable == is_reliable


@pytest.mark.parametrize(
    ("option", "unaffected"),
    [
        ("-gpgpu_perfect_inst_const_cache 0", "insn|L1D"),
        ("-gpgpu_concurrent_kernel_sm 1", "insn|L1D.*accesses"),
        ("-gpgpu_flush_l2_cache 1", "insn|L1D|accesses"),
        ("-gpgpu_concurrent_kernel_sm 0", "."),
    ],
)
def test_options_that_the_model_does_not_cover_cost_their_marks(sample, option, unaffected):
    metrics = metrics_of(sample, log_of(sample, options=f"{option} # \n"))
    assert reliable(metrics) == {name for name in metrics if re.search(unaffected, name)}


def test_cycles_are_not_reliable_with_scattered_accesses(tmp_path):
    generator = random.Random(1)
    gathers = (
        one_warp([*(load(BASE + 32 * generator.randrange(9999), 4096) for _ in range(20)), EXIT])
        for _ in range(20)
    )
    result = api.select(folder(tmp_path / "in", *gathers), tmp_path / "out", sample=True)
    assert "may not be marked reliable" in result.changes[-1].accuracy
    metrics = metrics_of(tmp_path / "out")
    assert metrics["gpu_sim_insn"].reliable and metrics[L2_MISSES].estimate is None
    assert metrics[CYCLES].estimate and not metrics[CYCLES].reliable


def test_unique_earns_no_mark_and_gives_no_misses(tmp_path):
    api.select(training(tmp_path / "in"), tmp_path / "out", unique=True)
    metrics = metrics_of(tmp_path / "out")
    assert not reliable(metrics) and metrics["gpu_sim_insn"].estimate == 42240
    assert metrics[L2_MISSES].estimate is None


def test_blocks_never_scale_cycles(tmp_path):
    traces = folder(tmp_path / "in", kernel([[[load(BASE), EXIT]]] * 8))
    api.select(traces, tmp_path / "out", blocks=2)
    metrics = metrics_of(tmp_path / "out")
    given = {name: metric.estimate for name, metric in metrics.items() if metric.estimate}
    assert given == {"gpu_sim_insn": 8 * 64, "L1D_total_cache_accesses": 16}
    assert not reliable(metrics)


def test_a_sample_that_keeps_everything_gives_the_logs_totals(tmp_path):
    traces = folder(tmp_path / "in", *(launch(adds=2**n) for n in range(4)))
    api.select(traces, tmp_path / "out", sample=True)
    metrics = metrics_of(tmp_path / "out")
    assert reliable(metrics) == set(metrics) and metrics[CYCLES].estimate == 1000


def test_an_edited_weight_loses_the_marks(sample):
    weights = sample / "weights.csv"
    weights.write_text(weights.read_text().replace("19,1,1,19", "19,1,1,29", 1))
    assert not reliable(metrics_of(sample))


def test_a_log_that_is_open_as_text_gives_the_same_results(sample, tmp_path):
    (log := tmp_path / "run.log").write_text(log_of(sample))
    with log.open() as file:
        assert api.estimate(file, sample).metrics == metrics_of(sample)
    assert api.diagnose(io.StringIO(log_of(sample)), sample).complete
    log.write_bytes(gzip.compress(log.read_bytes()))
    with log.open(encoding="utf-8") as file, pytest.raises(api.TracefixError, match="binary mode"):
        api.estimate(file, sample)


@pytest.mark.parametrize("launches", [4, 20])
@pytest.mark.parametrize(("stored", "is_reliable"), [(0, True), (8, False)])
def test_cycles_are_not_reliable_with_loads_of_unstored_local_memory(
    tmp_path, launches, stored, is_reliable
):
    # On 1.3, such loads miss until every SM has run the kernel, which made estimates 46% too high.
    lines = [*(local("STL", stored + n) for n in range(8)), *(local("LDL", n) for n in range(8))]
    traces = folder(tmp_path / "in", *[one_warp([*lines, EXIT])] * launches)
    accuracy = api.select(traces, tmp_path / "out", sample=True).changes[-1].accuracy
    cycles = metrics_of(tmp_path / "out")[CYCLES]
    assert cycles.reliable == is_reliable
    assert ("local memory" in cycles.reason) == ("local memory" in accuracy) == (not is_reliable)


def test_cycles_are_not_reliable_if_each_launch_has_its_work_in_other_blocks(tmp_path):
    kernels = (uneven_blocks(busy) for busy in list(combinations(range(8), 4))[:20])
    result = api.select(folder(tmp_path / "in", *kernels), tmp_path / "out", sample=True)
    cycles = metrics_of(tmp_path / "out")[CYCLES]
    assert result.sample.launches_kept <= 8
    assert not cycles.reliable and "which thread blocks" in cycles.reason


def test_swapped_arguments_are_explained(cli, sample, tmp_path):
    (log := tmp_path / "run.log").write_text(log_of(sample))
    assert "Give the simulator's log first" in cli("estimate", sample, log, status=2).stderr


def test_select_names_the_next_step(cli, tmp_path):
    output = cli("select", training(tmp_path / "in"), "--sample", "-o", tmp_path / "out", status=0)
    assert "give the log to tracefix estimate" in " ".join(output.stdout.split())
