"""The folders that are given to the simulators, and the digest that identifies each.

The tests and tools/record_simulators.py both build their folders here, so that they agree.
"""

import gzip
import hashlib
import lzma
import os
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from tests.rules.cases import CASES
from tests.support.cases import LIST
from tests.support.strategies import respelled
from tests.support.traces import MEMCPY, VALID_WARP, VARIED_WARP, folder, kernel
from tracefix import api
from tracefix.cli.main import main
from tracefix.trace.containers import open_stream

RECORDED_RELEASES = ("1.2", "1.3", "dev25")
SIMULATED = [case for case in CASES if not case.not_simulated]
REPAIRED = [case for case in SIMULATED if case.repair_flags is not None]
# The flags of `select`, and the thread instructions of each kernel that they keep.
SELECTIONS = {
    "--kernels 2-3": [640, 160],
    "--kernels 1": [160],
    "--unique": [160, 640],
    "--blocks 3": [160, 480, 160],
}
# Two cores, little memory and no idle launch make a run thirty times shorter than on a full QV100.
SMALL_GPU = {"-gpgpu_n_clusters": "2", "-gpgpu_n_mem": "8", "-gpgpu_kernel_launch_latency": "0"}
XZ_MAGIC, GZIP_MAGIC = b"\xfd7zXZ\0", b"\x1f\x8b"


class SimulatorInput(NamedTuple):
    """A trace folder, and the options with which it is simulated."""

    path: Path
    # What differs from the QV100 configuration, besides SMALL_GPU.
    options: dict[str, str]
    # The same options as files for `--gpu-config`.
    gpu_config: list[Path]

    @property
    def arguments(self):
        """The simulator's arguments. It runs in the folder's parent, so logs have no full paths."""
        options = [word for pair in (SMALL_GPU | self.options).items() for word in pair]
        return [f"./{self.path.name}/{LIST}", *options]

    def digest(self):
        """Return a digest of the arguments and the files, without tracefix's backups."""
        files = [path for path in sorted(self.path.iterdir()) if path.name != ".tracefix"]
        contents = [(path.name, _reproducible_content(path)) for path in files]
        return hashlib.sha256(ascii((self.arguments, contents)).encode()).hexdigest()[:16]

    def errors(self, release):
        """Return the errors that `check --sim` reports."""
        report = api.check(self.path, sim=release, gpu_config=self.gpu_config)
        return [finding for finding in report.findings if finding.severity == "error"]


def case_input(case, parent):
    """Write a rule case as it is."""
    return SimulatorInput(case.write(parent), case.gpu or {}, case.gpu_config(parent))


def repaired_input(case, release, parent):
    """Write a rule case, and repair it so that it should run on a release."""
    traces = case_input(case, parent)
    _tracefix("repair", traces.path, *case.repair_flags)
    if traces.errors(release):
        # The case was made for another release.
        _tracefix("repair", traces.path, "--sim", release, "--salvage", "--drop-broken")
    return traces


def selected_input(flags, parent):
    """Write what `select` keeps of three kernels with memcpys between them."""
    kernels = kernel(), kernel([[VALID_WARP]] * 4, name="_Z1fv", number=2), kernel(number=3)
    listing = "".join(f"{MEMCPY}kernel-{number}.traceg\n" for number in (1, 2, 3))
    source = folder(parent / "all", *kernels, listing=listing)
    _tracefix("select", source, "-o", parent / "traces", *flags.split())
    return SimulatorInput(parent / "traces", options={}, gpu_config=[])


def respelled_input(spelling, parent):
    """Write a valid kernel in one of `RESPELLINGS`."""
    text = respelled(kernel([[VARIED_WARP] * 2] * 2, layout="5"), spelling)
    return SimulatorInput(folder(parent / "traces", text), options={}, gpu_config=[])


def predicts_a_hang(errors):
    """Return whether any of these findings says that the simulator never ends."""
    return any("hangs" in (finding.simulator or "") for finding in errors)


def _tracefix(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def _reproducible_content(path):
    """Return what a file holds, in a form that no compression library's version changes."""
    if path.is_symlink():
        return "link", os.readlink(path)
    data = path.read_bytes()
    if data.startswith(GZIP_MAGIC):
        return "gzip", gzip.decompress(data)
    if data.startswith(XZ_MAGIC):
        return "xz", _xz_streams(data)
    with open_stream(path, expected="text") as stream:
        if stream.container == "text":
            return data
        text = b"".join(stream.until_error(stream.chunks()))
        return stream.container, text, stream.error is None


def _xz_streams(data):
    """Return the text of each stream. A damaged one stays as it is, since every byte matters."""
    streams = []
    while data:
        decompressor = lzma.LZMADecompressor()
        try:
            text = decompressor.decompress(data)
        except lzma.LZMAError:
            break
        if not decompressor.eof:
            break
        streams.append(text)
        data = decompressor.unused_data
    return streams, data
