"""The names and the order of the tables of `stats`."""

from types import SimpleNamespace

import pytest

from tests.support.traces import folder, kernel
from tracefix.report.text.kernel_names import shortened_names
from tracefix.trace.demangle import short_name

TILES = [
    f"sm90_xmma_gemm_f16f16_f16f32_f32_{layout}_n_tilesize{tile}_execute_kernel__5x_cublas"
    for layout, tile in [("tn", "128x64"), ("tn", "64x64"), ("nn", "64x64")]
]


def labels(names, width):
    rows = [SimpleNamespace(name=name, short_name=short_name(name)) for name in names]
    return list(shortened_names(rows, width).values())


def test_the_words_that_differ_are_kept():
    assert labels(["_Z4fillIfEvPT_", "_Z4fillIdEvPT_", "copy"], 27) == [
        "fill [float]",
        "fill [double]",
        "copy",
    ]
    endings = [label.partition(" ")[2] for label in labels(TILES, 36)]
    assert endings == ["[tn tilesize128x64]", "[tn tilesize64x64]", "[nn]"]


@pytest.mark.parametrize("width", [12, 13, 20, 27, 60])
def test_labels_fit_and_differ(width):
    names = [*TILES, "_Z1fPi", "_Z1fi", "a" * 200, "a" * 201, "\x1b" * 30, "\x1b" * 31]
    found = labels(names, width)
    assert len(set(found)) == len(names)
    assert all(len(label) <= width and label.isprintable() for label in found)


def test_a_large_folder_starts_with_the_summary(tmp_path, cli):
    path = folder(tmp_path / "traces", kernel(name="fill"), *[kernel(name="step")] * 60)
    summary, launches = cli("stats", path).stdout.split("Each launch, in order:")
    assert cli("stats", path, "--by-name").stdout.startswith(summary)
    assert "60x step" in summary
    assert launches.count(" step ") == 60
    assert "Each launch" not in cli("stats", path, "--top", 61).stdout
