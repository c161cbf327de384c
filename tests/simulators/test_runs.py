"""Reading a log into launches, counters and an ending."""

import gzip
import io
import lzma

import pytest

from tests.support.simulator_logs import FINISHED, LIMIT, banner, launch, options, statistics
from tracefix.errors import TracefixError
from tracefix.simulators.runs import read_runs, runs_in

TWO_KERNELS = (
    banner()
    + launch("my traces", 4, uid=1)
    + statistics(1, 64, misses=3)
    + launch("my traces", 9, uid=2)
    + statistics(2, 96, total=160, misses=5)
)


def read(text, *counters):
    return read_runs(io.BytesIO(text.encode()), counters)


def states(run):
    return [launch.state for launch in run.launches]


@pytest.mark.parametrize("encode", [bytes, gzip.compress, lzma.compress])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_kernel_has_its_own_counters(tmp_path, encode, newline):
    (tmp_path / "log").write_bytes(encode((TWO_KERNELS + FINISHED).replace("\n", newline).encode()))
    (run,) = read_runs(tmp_path / "log", ["gpu_sim_cycle", "gpu_ipc", "L2_cache_stats_breakdown[*"])
    first, second = run.launches
    assert (first.uid, first.file) == (1, "kernel-4.traceg")
    assert (second.path, second.name) == ("my traces/kernel-9.traceg", "_Z6vecAddPdS_S_i")
    assert second.counters == {
        "gpu_sim_cycle": 200,
        "gpu_sim_insn": 96,
        "gpu_ipc": 5.8182,
        "gpu_tot_sim_insn": 160,
        "L2_cache_stats_breakdown[GLOBAL_ACC_R][MISS]": 5,
    }
    assert (first.counters["gpu_sim_insn"], run.counters["gpu_tot_sim_insn"]) == (64, 160)
    assert (run.ending, states(run), second.is_concurrent) == ("exit", ["finished"] * 2, False)


@pytest.mark.parametrize(
    ("end", "ending", "expected"),
    [
        (LIMIT + FINISHED, "limit", ["finished", "stopped"]),
        (launch("t", 3), "interrupted", ["finished", "finished", "running"]),
        ("Processing kernel t/kernel-3.traceg\n", "interrupted", ["finished"] * 2 + ["waiting"]),
    ],
)
def test_how_a_run_ends(end, ending, expected):
    (run,) = read(TWO_KERNELS + end)
    assert (run.ending, states(run)) == (ending, expected)


def test_concurrent_and_dropped_kernels():
    text = "".join(f"Processing kernel kernel-{number}.traceg\n" for number in (1, 2, 3))
    text += "launching kernel name: a uid: 1 cuda_stream_id: 7\n"
    text += "launching kernel name: b uid: 2 cuda_stream_id: 8\n"
    text += statistics(2, 50) + "Destroy streams for kernel 3: size 0\n"
    (run,) = read(text)
    assert states(run) == ["running", "finished", "dropped"]
    assert [launch.is_concurrent for launch in run.launches] == [True, True, False]


def test_each_start_of_the_simulator_is_a_run():
    runs = read(TWO_KERNELS + FINISHED + banner() + launch("t", 1))
    assert [(len(run.launches), run.ending) for run in runs] == [(2, "exit"), (1, "interrupted")]


def test_a_number_that_the_end_of_the_log_truncates_is_not_read():
    (run,) = read(launch("t", 1) + "gpu_sim_cycle = 100\ngpu_sim_insn = 12", "gpu_sim_cycle")
    assert run.launches[0].counters == {"gpu_sim_cycle": 100}


@pytest.mark.parametrize("size", [1, 7, 64, 1000])
def test_the_size_of_the_chunks_makes_no_difference(size):
    data = (TWO_KERNELS + FINISHED + banner() + launch("t", 1)).encode()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert runs_in(chunks) == runs_in([data])


def test_the_options_are_read_up_to_the_first_kernel():
    options = "-gpgpu_n_mem      8 # memory modules\n-gpgpu_dram_timing_opt nbk=16: CL=12 # DRAM\n"
    (run,) = read("-of the job's script\n" + banner() + options + launch("t", 1))
    assert run.options == {
        "-save_embedded_ptx": "0",
        "-gpgpu_n_mem": "8",
        "-gpgpu_dram_timing_opt": "nbk=16: CL=12",
    }


@pytest.mark.parametrize(
    "kernel",
    [launch("t", 1), "launching kernel name: k uid: 1\n-kernel id = 1\n"],
    ids=["read", "only launched"],
)
def test_only_a_kernel_ends_the_options(kernel):
    stray = "echo: launching kernel tests\n"
    (run,) = read(banner() + stray + "-gpgpu_n_mem 8 # memory modules\n" + kernel)
    assert run.options == {"-save_embedded_ptx": "0", "-gpgpu_n_mem": "8"}


def test_a_kernel_before_the_banner_does_not_end_the_options():
    script = "Processing kernel list traces/kernelslist.g\n"
    (run,) = read(script + banner() + "-gpgpu_n_mem 8 # memory modules\n" + launch("t", 1))
    assert run.options == {"-save_embedded_ptx": "0", "-gpgpu_n_mem": "8"}


def test_the_names_of_kernels_do_not_displace_an_assertion():
    error, filler = b"a: Assertion `one' failed.\n", b"statistics\n" * 10_000
    names = b"kernel_name = _Z1kPN3c104cuda20DeviceAssertionsDataE\n" * 100
    (run,) = runs_in([filler + error + names + filler])
    assert error in run.text


@pytest.mark.parametrize("size", [4096, 100_000, 10_000_000])
def test_the_errors_in_a_long_log_are_kept_in_order_whatever_the_chunks(size):
    errors = [b"a: Assertion `one' failed.", b"what():  two", b"b: Assertion `three' failed."]
    filler = b"statistics\n" * 10_000
    flood = b"warning: unsupported locale\n" * 500
    data = filler + b"".join(error + b"\n" + flood for error in errors) + filler
    (run,) = runs_in(data[start : start + size] for start in range(0, len(data), size))
    assert [line for line in run.text.splitlines() if line in errors] == errors


def test_a_truncated_compressed_log_is_refused(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(TWO_KERNELS.encode())[:-20])
    with pytest.raises(TracefixError, match=r"log\.gz: the compressed log is truncated"):
        read_runs(tmp_path / "log.gz")


@pytest.mark.parametrize(
    "between",
    ["", "launching kernel command : t/kernel-{0}.traceg\nDestroy streams for kernel {0}\n"],
)
def test_a_fork_need_not_number_its_launches(between):
    kernel = f"Processing kernel t/kernel-{{0}}.traceg\n{between}gpu_sim_insn = {{0}}0\n"
    (run,) = read(kernel.format(1) + kernel.format(2) + "Processing kernel t/kernel-3.traceg\n")
    assert states(run) == ["finished", "finished", "waiting"]
    assert [launch.counters.get("gpu_sim_insn") for launch in run.launches] == [10, 20, None]


def test_colour_codes_change_nothing():
    text = TWO_KERNELS.replace(banner(), banner() + options()) + FINISHED
    coloured = "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in text.splitlines())
    assert read(coloured) == read(text)
    assert read("\x1b[31mLast 10 line of runs/app.o7\x1b[0m\n")[0].job_file == "runs/app.o7"
