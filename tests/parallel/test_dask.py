"""`--scheduler`, against a real Dask scheduler and two worker processes on 127.0.0.1."""

import json
import select
import shutil
import socket
import subprocess
import sys
import types
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.support import traces
from tests.support.faults import crashed_run
from tests.support.traces import FAULTY, VALID, snapshot
from tracefix import api

NODE = traces.ROOT / "tests/support/cluster_node.py"
TIMEOUT = 120


def needs_dask(test):
    skip = pytest.mark.skipif(not find_spec("distributed"), reason="Dask is not installed")
    return pytest.mark.slow(skip(test))


class Cluster:
    """Its processes share `home`, where cluster_node.py notes what they must not do."""

    def __init__(self, home):
        self.home, self.nodes, self.address = home, [], None

    def _command(self, *arguments):
        return [sys.executable, NODE, self.home, *map(str, arguments)]

    def start(self, role):
        with open(self.home / "log", "ab") as log:
            command = self._command(role, self.address)
            node = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=log, cwd=self.home)
        self.nodes.append(node)
        return node

    def address_of(self, node):
        assert select.select([node.stdout], [], [], TIMEOUT)[0]
        address = node.stdout.readline().decode().strip()
        assert address.startswith("tcp://127.0.0.1:"), (self.home / "log").read_text()
        return address

    @property
    def workers(self):
        return [node for node in self.nodes[1:] if node.poll() is None]

    def fill_up(self):
        if not self.nodes or self.nodes[0].poll() is not None:
            self.stop()
            self.address = self.address_of(self.start("scheduler"))
        for node in [self.start("worker") for _ in range(2 - len(self.workers))]:
            self.address_of(node)

    def stop(self):
        while self.nodes:
            with self.nodes.pop() as node:
                node.kill()

    def arm(self, action, event, text):
        """The first worker to raise that audit event on a path with that text does the action."""
        (self.home / "trap").write_text(json.dumps([action, event, text, self.nodes[0].pid]))

    def run(self, *arguments, cwd=None, address=None):
        command = self._command("client", *arguments, "--scheduler", address or self.address)
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=TIMEOUT)
        assert "Traceback" not in done.stderr, done.stderr
        assert not (self.home / "outside").exists(), (self.home / "outside").read_text()
        return done


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.stop()


@pytest.fixture
def cluster(nodes):
    (nodes.home / "trap").unlink(missing_ok=True)
    nodes.fill_up()
    return nodes


def make(command, path):
    if command == "process":
        kernels = [traces.raw_kernel(number=number) for number in range(1, 9)]
        return traces.folder(path, *kernels, traces.raw_kernel()[:-9], suffix=".trace")
    return traces.folder(path, *[FAULTY, VALID] * 4, VALID[:-60])


@needs_dask
@pytest.mark.parametrize("worker_dies", [False, True])
@pytest.mark.parametrize("command", ["check", "stats", "repair", "process"])
def test_same_report_and_files_as_a_local_run(command, worker_dies, cluster, cli, tmp_path):
    path = make(command, tmp_path / "traces")
    local, files = cli(command, path, "--format", "json"), snapshot(path)
    shutil.rmtree(path)
    make(command, path)
    if worker_dies:
        cluster.arm("die", "open", "kernel-5.")
    remote = cluster.run(command, path, "--format", "json")
    assert remote.returncode == local.exit_code, remote.stderr
    assert remote.stdout == local.stdout
    assert snapshot(path) == files
    assert len(cluster.workers) == 2 - worker_dies


@needs_dask
def test_a_repair_whose_task_runs_twice_writes_once(cluster, tmp_path):
    path, twin = crashed_run(tmp_path / "traces"), crashed_run(tmp_path / "twin")
    before, written = snapshot(path), api.repair(twin).written
    # A temporary file gets its source's mode, if that differs, when it is complete and checked.
    for kernel in path.glob("kernel-*"):
        kernel.chmod(0o700)
    cluster.arm("die", "os.chmod", ".tracefix")
    assert cluster.run("repair", "traces", cwd=tmp_path).returncode == 0
    assert len(cluster.workers) == 1
    assert snapshot(path) == snapshot(twin)
    records = (path / ".tracefix/0001/journal.jsonl").read_text().splitlines()[1:]
    assert sorted(json.loads(line)["file"] for line in records) == sorted(
        Path(each).name for each in written
    )
    api.undo(path)
    assert snapshot(path, backups=True) == before


@needs_dask
def test_a_workers_full_disk_is_told_as_such(cluster, tmp_path):
    path = traces.folder(tmp_path, FAULTY)
    cluster.arm("fill", "open", ".tracefix/tmp/")
    done = cluster.run("repair", path)
    assert (done.returncode, "No space left" in done.stderr) == (2, True), done.stderr
    assert (path / "kernel-1.traceg").read_bytes() == FAULTY


@needs_dask
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("unseen", ["traces", "out"])
def test_a_worker_that_cannot_see_the_folder(unseen, cluster, tmp_path):
    traces.folder(tmp_path / "traces", FAULTY)
    # Each process has its own working directory, as each node has its own /tmp.
    source, output = (
        Path("/proc/self/cwd" if name == unseen else tmp_path, name) for name in ("traces", "out")
    )
    done = cluster.run("repair", source, "-o", output, cwd=tmp_path)
    assert done.returncode == 2
    assert f"cannot see /proc/self/cwd/{unseen}" in done.stderr
    assert "shared file system" in done.stderr


@needs_dask
def test_the_scheduler_dies_halfway(cluster, tmp_path):
    path = make("repair", tmp_path)
    cluster.arm("kill-scheduler", "open", "kernel-5.")
    done = cluster.run("repair", path)
    assert (done.returncode, "was lost" in done.stderr) == (2, True), done.stderr
    cluster.stop()
    assert api.repair(path).ok


@needs_dask
def test_the_last_worker_dies(cluster, tmp_path):
    path = make("repair", tmp_path)
    spare = cluster.workers[0]
    spare.kill()
    spare.wait()
    cluster.arm("die", "open", "kernel-5.")
    done = cluster.run("repair", path)
    assert (done.returncode, "lost all its workers" in done.stderr) == (2, True), done.stderr
    assert api.repair(path).ok


@needs_dask
def test_a_scheduler_without_tracefix(tmp_path):
    bare = Cluster(tmp_path)
    try:
        address = bare.address_of(bare.start("scheduler-without-tracefix"))
        done = bare.run("check", traces.folder(tmp_path / "traces", VALID), address=address)
    finally:
        bare.stop()
    assert done.returncode == 2
    assert f"the Dask scheduler at {address} does not have tracefix" in done.stderr


@needs_dask
def test_an_unreachable_scheduler(nodes, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = nodes.run("check", traces.folder(tmp_path, VALID), address=address)
    assert done.returncode == 2
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr


def test_without_the_extra(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    path = traces.folder(tmp_path, VALID)
    done = cli("check", path, "--scheduler", "tcp://127.0.0.1:8786", status=2)
    assert "tracefix[cluster]" in done.stderr


@pytest.mark.parametrize("address", ["", " ", ":8786", "tcp://:8786", "tcp://", "inproc://a:1"])
def test_an_address_without_a_host_never_reaches_dask(address, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", types.ModuleType("distributed"))
    done = cli("check", traces.folder(tmp_path, VALID), "--scheduler", address, status=2)
    assert "is not an address" in done.stderr


def test_dask_is_not_imported_otherwise(tmp_path):
    program = (
        "import sys; from tracefix import api; import tracefix.cli.main\n"
        "for job in (api.check, api.stats, api.process, api.repair): job(sys.argv[1], jobs=2)\n"
        "print([name for name in sys.modules if name.startswith(('dask', 'distributed'))])"
    )
    command = [sys.executable, "-c", program, crashed_run(tmp_path)]
    assert subprocess.check_output(command, text=True) == "[]\n"
