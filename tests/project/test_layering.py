"""Which package may import which."""

import ast

import pytest

from tests.support.traces import ROOT

DATA = {"errors", "findings", "results", "display", "__version__"}
MAY_IMPORT = {
    "trace": DATA,
    "simulators": DATA | {"trace"},
    "rules": DATA | {"trace", "simulators"},
    "repair": DATA | {"trace"},
    "commands": DATA | {"trace", "simulators", "rules", "repair"},
    "report": DATA,
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_who_may_import_whom(package):
    imported = {
        (f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name)
        for path in (ROOT / "src/tracefix" / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    ours = {name.split(".")[1] for name in imported if name.startswith("tracefix.")}
    assert ours - {package} <= MAY_IMPORT[package]
