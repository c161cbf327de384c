"""Run the tests of the C code, after making sure that its sanitized build is the one imported."""

import sys
from pathlib import Path

import pytest

from tracefix.trace import _scanner

# Tests that limit the address space cannot be here, since ASan reserves terabytes of it.
TESTS = [
    "tests/trace/test_native.py",
    "tests/trace/test_scanner_properties.py",
    "tests/trace/test_batches.py",
    "tests/trace/test_find_words.py",
    "tests/trace/test_footprint.py",
    "tests/trace/test_round_trips.py",
    "tests/trace/test_raw_layouts.py",
    "tests/project/test_fuzz_findings.py",
]

if __name__ == "__main__":
    extension = Path(_scanner.__file__).read_bytes()
    if b"__asan_report" not in extension or b"__ubsan_handle" not in extension:
        sys.exit(f"{_scanner.__file__} was not built with the sanitizers")
    # A sanitizer writes to file descriptor 2 and exits, so pytest must not capture that.
    sys.exit(pytest.main(["--capture=sys", *TESTS]))
