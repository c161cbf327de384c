"""Patterns that are compiled when they are first used."""

import pickle
import pkgutil
import re
from importlib import import_module

import pytest

import tracefix
from tracefix.trace.patterns import _LazyPattern, lazy_pattern


def test_a_lazy_pattern_matches_as_a_compiled_one_does():
    assert lazy_pattern(rb"R(\d+)").findall(b"R1 R22") == [b"1", b"22"]
    assert lazy_pattern("(?i)exit").fullmatch("EXIT")


def test_a_pattern_is_not_compiled_before_it_is_used():
    invalid = lazy_pattern("(")
    with pytest.raises(re.error):
        invalid.search("")


def test_a_lazy_pattern_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(lazy_pattern("a+"))).fullmatch("aa")


def test_every_pattern_of_the_package_compiles():
    patterns = [
        value
        for module in pkgutil.walk_packages(tracefix.__path__, "tracefix.")
        for value in vars(import_module(module.name)).values()
        if isinstance(value, _LazyPattern)
    ]
    assert patterns
    assert all(re.compile(each.pattern) for each in patterns)
