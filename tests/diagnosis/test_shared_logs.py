"""Logs that are kept beside the project, since some echo upstream's configuration."""

import pytest

from tests.support.traces import SHARED_TRACES
from tracefix import api

LOGS = SHARED_TRACES.parent / "cases" / "logs"
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="the shared cases are absent")


@pytest.mark.parametrize(
    ("log", "cause", "words"),
    [
        ("concurrent-drops-kernels/run.log", "config", "4 of 8 kernels"),
        ("no-kernel-ran/run.log", "environment", "no kernel was launched"),
        ("ignored-limit/aborted.log", "trace", "post-exit"),
        ("ignored-limit/finished.log", "none", "count agrees"),
        ("buffered-abort/job.log", "config", "does-not-fit"),
        ("bad-config/run.log", "config", "-gpgpu_memory_partition_indexing 2"),
        ("startup-errors/78.log", "config", "never opened"),
        ("startup-errors/176.log", "environment", "never opened"),
        ("startup-errors/power.log", "config", "never opened"),
        ("tracer-logs/385.log", "environment", "too old"),
        ("tracer-logs/309.log", "environment", "libcudart"),
        ("tracer-logs/54.log", "environment", "tracefix process"),
        ("tracer-segfault/run.log", "environment", "under the tracer"),
        ("ptx-crash/run.log", "simulator", "PTX mode"),
        ("sm89-on-dev25/run.log", "trace", "--sim dev25 --relabel"),
        ("two-jobs/two-jobs.log", "trace", "post-exit"),
        ("dropped-waits/run.log", "trace", "post-processor deletes"),
    ],
)
def test_a_reported_log(log, cause, words):
    diagnosis = api.diagnose(LOGS / log)
    findings = (f"{finding.message} {finding.fix}" for finding in diagnosis.findings)
    assert diagnosis.cause == cause
    assert words in " ".join([diagnosis.explanation, *findings])
