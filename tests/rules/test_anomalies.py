"""The scanner and the rules share the names of anomalies, which are plain strings."""

import sys

from tracefix.rules.anomalies import Wording
from tracefix.rules.registry import BUILT_IN
from tracefix.trace import _scanner


def worded_anomalies():
    modules = (sys.modules[rule.__module__] for rule in BUILT_IN)
    tables = (
        value for module in modules for value in vars(module).values() if isinstance(value, dict)
    )
    return {name for table in tables for name, value in table.items() if isinstance(value, Wording)}


def test_a_rule_reports_every_anomaly_that_the_scanner_can_find():
    # `unsupported-format` has its own message for the first. The second is no fault, but a sign
    # that a generator wrote the kernel.
    assert _scanner.ANOMALIES - worded_anomalies() == {"cluster", "other-mask"}


def test_no_rule_waits_for_an_anomaly_that_does_not_exist():
    # `Body` puts this one in place of those that follow the last thread block.
    assert worded_anomalies() - _scanner.ANOMALIES == {"trailing"}
