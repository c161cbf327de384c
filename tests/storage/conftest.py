"""Folders that the storage tests share."""

import pytest

from tests.support import traces
from tests.support.traces import FAULTY, VALID
from tests.support.tracing_runs import post_process


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        post_process(tmp_path / name / "traces")
    return tmp_path


@pytest.fixture
def path(tmp_path):
    return traces.folder(tmp_path / "traces", FAULTY, VALID)
