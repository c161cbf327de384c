"""`--memory` limits how many kernels are sorted at once, and nothing else."""

from tests.support.traces import POST_EXIT_WARP, folder, kernel, one_warp, raw_kernel, text_of
from tracefix import api
from tracefix.parallel.runner import Runner
from tracefix.repair.kernel import repair_batch


def record_runs(monkeypatch):
    """For each run of repair tasks: the jobs, the limit on running tasks, and the kernels."""
    runs, run = [], Runner.run

    def recording_run(runner, tasks, max_running=None):
        if tasks and tasks[0].function is repair_batch:
            kernels = [inputs.name for task in tasks for inputs in task.arguments[0]]
            runs.append((runner.jobs, max_running, kernels))
        return run(runner, tasks, max_running)

    monkeypatch.setattr(Runner, "run", recording_run)
    return runs


def test_raw_files_that_need_no_grouping_do_not_limit_the_jobs(tmp_path, monkeypatch):
    folder(tmp_path, raw_kernel([[POST_EXIT_WARP]]), suffix=".trace")
    folder(tmp_path, one_warp(POST_EXIT_WARP))
    runs = record_runs(monkeypatch)
    assert api.repair(tmp_path, jobs=64).written == [str(tmp_path / "kernel-1.traceg")]
    assert runs == [(64, None, ["kernel-1.traceg"])]


def test_only_the_kernels_that_must_be_sorted_wait_for_memory(tmp_path, monkeypatch):
    folder(tmp_path, *(raw_kernel(number=number) for number in (1, 2, 3)), suffix=".trace")
    folder(tmp_path, kernel(), kernel(number=2)[:-40], kernel(number=3))
    (tmp_path / "kernel-3.traceg").unlink()
    runs = record_runs(monkeypatch)
    assert api.repair(tmp_path, jobs=64, memory="512M").ok
    assert runs == [
        (64, None, ["kernel-1.traceg", "kernel-2.traceg"]),
        (64, 4, ["kernel-2.traceg", "kernel-3.traceg"]),
    ]
    for number in (2, 3):
        assert text_of(tmp_path / f"kernel-{number}.traceg") == kernel(number=number)
