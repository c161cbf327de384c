"""Fixtures and settings for all tests."""

import compileall
import json
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import tracefix
from tests.support.faults import NOBODY, crashed_run, in_child
from tests.support.traces import FIXTURES, MEMCPY, SHARED_TRACES, VALID_WARP, folder, kernel
from tracefix.cli.main import main
from tracefix.storage import lock, owner, syncfs

STORAGE_TESTS = Path(__file__).with_name("storage")

# By default every run tries the same examples, so that a failure can be repeated.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
# `pytest --hypothesis-profile explore` tries new ones, and prints how to repeat a failure.
settings.register_profile(
    "explore", settings.get_profile("seeded"), derandomize=False, print_blob=True
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compile the package once. Many tests start it, and Python may not cache its bytecode."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(tracefix.__file__).parent, quiet=2)


def pytest_terminal_summary(terminalreporter):
    """Name the rule cases that no recording of a simulator confirms."""
    notes = [
        value
        for report in terminalreporter.getreports("passed")
        for name, value in report.user_properties
        if name == "not_simulated"
    ]
    if notes:
        terminalreporter.section("rule cases that were not run on a simulator")
        terminalreporter.line("\n".join(sorted(notes)))


@pytest.fixture(autouse=True)
def unwrapped_output(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(autouse=True)
def no_job_summary(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture(autouse=True)
def fsync_only_in_storage_tests(request, monkeypatch):
    """Leave out the wait for the disk, which only the tests of durable writing are about."""
    if STORAGE_TESTS not in request.path.parents:
        monkeypatch.setattr(os, "fsync", lambda _: None)
        monkeypatch.setattr(syncfs, "sync_file_system", lambda _: True)


@pytest.fixture
def quick_writes(monkeypatch):
    """Leave out the syncs and waits that take most of the time of a small write."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(lock, "_open_files", lambda: ())
    monkeypatch.setattr(owner, "WRITE_GRACE_SECONDS", 0)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Return a function that finds a real trace set by name. The set is for reading only.

    The small sets are in fixtures/captured. A test of any other is skipped without ../shared.
    """
    unpacked = tmp_path_factory.mktemp("shared")

    def find(name):
        top = name.partition("/")[0]
        if not (unpacked / top).exists():
            archive = FIXTURES / "captured" / f"{top}.tar.xz"
            if not archive.exists():
                if not SHARED_TRACES.is_dir():
                    pytest.skip("this trace set is in ../shared/traces, which is absent")
                (archive,) = SHARED_TRACES.glob(f"*/{archive.name}")
            subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", unpacked], check=True)
        return unpacked / name

    return find


@pytest.fixture
def shared_copy(shared, tmp_path):
    """A real trace set that a test may change."""
    return lambda name: shutil.copytree(shared(name), tmp_path / name.replace("/", "-"))


@pytest.fixture
def cli():
    """Run the command line in this process. An internal error fails the test."""

    def run(*arguments, status=None, **keywords):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **keywords
        )
        assert "tracefix: internal error" not in result.stderr, result.stderr
        assert status in (None, result.exit_code), result.output
        return result

    return run


@pytest.fixture
def cli_json(cli):
    return lambda *arguments, **keywords: json.loads(
        cli(*arguments, "--format", "json", **keywords).stdout
    )


@pytest.fixture
def as_user(cli, tmp_path_factory):
    """Exit status and output for a user whom modes bind, which root is not."""
    # That user may not be able to read the package, so all that is imported late is loaded now.
    warm = crashed_run(tmp_path_factory.mktemp("warm"))
    for command in ("repair", "undo", "clean"):
        cli(command, warm)
    # pytest's own folders are closed to other users.
    with TemporaryDirectory() as top:
        os.chmod(top, 0o777)

        def run(*arguments, user=NOBODY):
            def child():
                if os.geteuid() == 0:
                    os.setgroups([NOBODY])
                    os.setgid(user)
                    os.setuid(user)
                os.umask(0o022)
                os.chdir(top)
                result = cli(*arguments)
                return result.exit_code, result.output

            return in_child(child)

        run.top = Path(top)
        yield run


@pytest.fixture
def steps(tmp_path):
    """A fill, and then three steps of a product and a softmax, with memcpys between."""
    step = [
        kernel([[VALID_WARP] * 2] * 4, name="volta_sgemm_128x64_nn"),
        kernel(name="softmax_warp"),
    ]
    listing = "".join(f"{MEMCPY}kernel-{number}.traceg\n" for number in range(1, 8)) + MEMCPY
    return folder(tmp_path / "steps", kernel(name="fill"), *step * 3, listing=listing)
