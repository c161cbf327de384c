"""Which package may import which, and who may know a rule by name."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from tests.support.traces import ROOT
from tracefix.rules.registry import BUILT_IN

SOURCE = ROOT / "src"
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (SOURCE / "tracefix").rglob("*.py")
}

DATA = {"errors", "findings", "results", "diagnoses", "display"}
UP_TO_RULES = DATA | {"trace", "simulators", "rules"}
UP_TO_CHECKER = UP_TO_RULES | {"config", "parallel", "storage", "checker"}
WORKFLOWS = {"repair", "export", "diagnosis", "analysis"}
MAY_IMPORT = {
    **dict.fromkeys(DATA, DATA),
    "trace": DATA,
    "simulators": DATA | {"trace"},
    "rules": UP_TO_RULES,
    "config": UP_TO_RULES,
    "parallel": DATA | {"trace"},
    "storage": DATA | {"trace"},
    "checker": UP_TO_CHECKER,
    "sampling": UP_TO_CHECKER,
    "writing": UP_TO_CHECKER,
    **dict.fromkeys(WORKFLOWS, UP_TO_CHECKER | {"sampling", "writing"}),
    "smoke": UP_TO_CHECKER | WORKFLOWS,
    "commands": UP_TO_CHECKER | WORKFLOWS | {"sampling", "writing", "smoke"},
    "report": DATA | {"trace"},
}
MAY_IMPORT_ANYTHING = {"cli", "api", "__main__"}


def package_of(module):
    return [*module.split("."), ""][1]


def nodes_of(module):
    return ast.walk(ast.parse(FILES[module].read_text()))


def imports_of(module):
    """The modules of ours that a module imports anywhere, inside functions too."""
    imported = set()
    for node in nodes_of(module):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                imported.add(submodule if submodule in FILES else node.module)
    return imported & FILES.keys()


def test_every_package_has_its_import_rule():
    assert set(map(package_of, FILES)) - {""} == MAY_IMPORT.keys() | MAY_IMPORT_ANYTHING


@pytest.mark.parametrize("package", sorted(MAY_IMPORT))
def test_a_package_imports_only_what_is_below_it(package):
    forbidden = [
        f"{module} imports {imported}"
        for module in FILES
        if package_of(module) == package
        for imported in imports_of(module)
        if package_of(imported) not in {*MAY_IMPORT[package], package, ""}
    ]
    assert forbidden == []


def test_a_private_module_is_imported_only_from_within_its_folder():
    forbidden = [
        f"{module} imports {imported}"
        for module in FILES
        for imported in imports_of(module)
        if imported.rpartition(".")[2].startswith("_")
        if not FILES[module].is_relative_to(FILES[imported].parent)
    ]
    assert forbidden == []


def test_no_command_imports_another():
    commands = {module for module in FILES if package_of(module) == "commands"}
    assert [module for module in commands if imports_of(module) & commands] == []


def test_the_imports_have_no_cycle():
    order = TopologicalSorter({module: imports_of(module) for module in FILES}).static_order()
    assert set(order) == FILES.keys()


def test_no_string_outside_the_rules_has_the_name_of_a_rule():
    rule_name = re.compile("|".join(rf"(?<![\w-]){rule.name}(?![\w-])" for rule in BUILT_IN))
    found = [
        f"{module}:{node.lineno}"
        for module in FILES
        if package_of(module) != "rules"
        for node in nodes_of(module)
        if isinstance(node, ast.Constant) and rule_name.search(str(node.value))
    ]
    assert found == []


def test_each_rule_has_a_file_of_its_own_name():
    files = {
        path.stem.replace("_", "-")
        for folder in ("kernel", "lists", "compat")
        for path in (SOURCE / "tracefix/rules" / folder).glob("[!_]*.py")
    }
    assert files | {"plugin-error"} == {rule.name for rule in BUILT_IN}
    for rule in BUILT_IN:
        assert rule.__module__.endswith("." + rule.name.replace("-", "_"))
