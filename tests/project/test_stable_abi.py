"""The C extension keeps to Python's stable ABI."""

from tests.support.traces import ROOT


def test_the_extension_avoids_macros_that_break_the_stable_abi():
    """Python 3.12's headers define these without a new reference, whatever the limited API."""
    for path in (ROOT / "src/tracefix/trace/native").iterdir():
        assert "Py_RETURN_" not in path.read_text(), path.name
