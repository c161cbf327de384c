"""An interrupted `-o` run is recognised by a key in its journal, also after an upgrade."""

import json

import pytest
import xxhash

from tests.support.traces import folder, kernel, raw_kernel

# The text that release 1.0.0 digests for each command's flags.
RELEASED_KEYS = [
    (
        ["repair"],
        "(RepairOptions(drop_after_exit=False, salvage=False, relabel=None, substitute=()), False)",
    ),
    (
        ["repair", "--salvage", "--drop-broken", "--relabel", "75", "--substitute", "F2FP=F2F"],
        "(RepairOptions(drop_after_exit=False, salvage=True, relabel=75, "
        "substitute=(('F2FP', 'F2F'),)), True)",
    ),
    (
        ["select", "--kernels", "1", "--name", "vec", "--unique", "--blocks", "2"],
        "(_Filters(kernels='1', names=('vec',), excluded=(), unique=True, blocks=2), None)",
    ),
    (["convert", "--to", "xz"], "'xz'"),
    (["process"], "None"),
]


@pytest.mark.parametrize(("arguments", "flags_text"), RELEASED_KEYS)
def test_the_key_is_that_of_the_first_release(arguments, flags_text, tmp_path, cli):
    source = folder(tmp_path / "in", kernel())
    folder(source, raw_kernel(), suffix=".trace")
    cli(*arguments, source, "-o", tmp_path / "out", status=0)

    journal = tmp_path / "out/.tracefix/0001/journal.jsonl"
    heading = json.loads(journal.read_text().splitlines()[0])
    text = f"([{str(source.resolve())!r}], {flags_text})"
    assert heading["key"] == xxhash.xxh3_128_hexdigest(text.encode())
