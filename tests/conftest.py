import json
import shutil
import subprocess

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from tracefix.cli.main import main
from traces import ROOT

SHARED_TRACES = ROOT.parent / "shared" / "traces"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A real trace set by name, unpacked once. It is for reading only."""
    if not SHARED_TRACES.is_dir():
        pytest.skip("../shared/traces is absent")
    unpacked = tmp_path_factory.mktemp("shared")

    def find(name):
        top = name.partition("/")[0]
        if not (unpacked / top).exists():
            archive = next(SHARED_TRACES.glob(f"*/{top}.tar.xz"))
            subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", unpacked], check=True)
        return unpacked / name

    return find


@pytest.fixture
def shared_copy(shared, tmp_path):
    """A real trace set that a test may change."""
    return lambda name: shutil.copytree(shared(name), tmp_path / name.replace("/", "-"))


@pytest.fixture
def cli():
    """Run the command line in this process. A traceback fails the test."""

    def run(*arguments, status=None, **keywords):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **keywords
        )
        assert status in (None, result.exit_code), result.output
        return result

    return run


@pytest.fixture
def cli_json(cli):
    return lambda *arguments, **keywords: json.loads(
        cli(*arguments, "--format", "json", **keywords).stdout
    )
