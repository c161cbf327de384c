"""Faulty folders for every cause of every rule, and valid folders that come close.

Each module here is named after one rule and defines `CASES`, a list of `tests.support.cases.Case`.
A new module is picked up automatically. tests/rules/test_cases.py takes each case through check,
repair and undo, and tests/simulators/test_real_simulators.py gives it to the real simulators.
"""

import importlib
import pkgutil

CASES = [
    case
    for module in pkgutil.iter_modules(__path__)
    for case in importlib.import_module(f"{__name__}.{module.name}").CASES
]
