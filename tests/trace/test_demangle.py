"""Short names for mangled kernel names."""

import pytest

from tracefix.trace.demangle import short_name


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("_Z6vecAddPdS_S_i", "vecAdd"),
        (
            "_ZN2at6native13reduce_kernelILi512ELi1ENS0_8ReduceOpIfNS0_7MeanOpsIffffEEjfLi4EEEEEvT1_",
            "at::native::reduce_kernel<MeanOps>",
        ),
        ("_Znot_mangled", "_Znot_mangled"),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short
