"""Declares the compiled extension; everything else is in pyproject.toml."""

from glob import glob

from setuptools import Extension, setup

NATIVE = "src/tracefix/trace/native"

setup(
    ext_modules=[
        Extension(
            "tracefix.trace._scanner",
            sources=sorted(glob(f"{NATIVE}/*.c")),
            depends=sorted(glob(f"{NATIVE}/*.h")),
            # No -march: vector code is chosen at run time, so a wheel runs on any machine.
            # Pairing the hot loop's two counters in one vector only slows it.
            extra_compile_args=[
                "-Wall",
                "-Wextra",
                "-O3",
                "-fno-tree-slp-vectorize",
                "-std=gnu11",
                "-fvisibility=hidden",
            ],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
