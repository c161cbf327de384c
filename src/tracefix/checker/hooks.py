"""Calling one hook of several rules, and remembering the answers that may be reused."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from tracefix.checker.plugins import PluginFailure, guarded_hook
from tracefix.rules.base import Dialect, Problem, Rule, overrides
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.plugin_error import PluginError
from tracefix.rules.policy import Policy
from tracefix.rules.registry import policy_of
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import decode_shape, decode_use

_MAX_REMEMBERED_SHAPES = 1 << 16
_MAX_REMEMBERED_DIALECTS = 64
_MAX_REMEMBERED_KERNELS = 1024


class Hook(NamedTuple):
    """One check hook of one rule."""

    rule: str
    call: Callable[..., Iterable[Problem]]


def hooks_of(rules: Iterable[Rule], name: str) -> list[Hook]:
    """Return the hook of that name for each rule that has one."""
    return [
        Hook(rule.name, guarded_hook(rule, name, Problem))
        for rule in rules
        if overrides(rule, name)
    ]


def run_hooks(hooks: list[Hook], *arguments: object) -> Iterator[tuple[str, Problem]]:
    """Yield each problem with its rule's name. A plug-in's failure is a problem too."""
    for rule, call in hooks:
        try:
            for problem in call(*arguments):
                yield rule, problem
        except PluginFailure as failure:
            yield PluginError.name, Problem(str(failure), subject=rule)


class ShapeChecks:
    """Calls `check_shape` once for each distinct shape, across all files."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._hooks = hooks_of(rules, "check_shape")
        self._known: dict[Dialect, dict[bytes, list[tuple[str, Problem]]]] = {}

    def run(self, kernel: Kernel) -> Iterator[tuple[str, Problem]]:
        """Yield the problems of a kernel's shapes, with the place and the count of their lines."""
        header, shapes = kernel.header, kernel.body.shapes
        dialect = Dialect(
            header.binary_version,
            header.tracer_version,
            kernel.layout.lineinfo,
            kernel.layout.hopper,
        )
        if (
            len(self._known) > _MAX_REMEMBERED_DIALECTS
            or len(self._known.get(dialect, ())) > _MAX_REMEMBERED_SHAPES
        ):
            self._known.clear()
        known = self._known.setdefault(dialect, {})
        # The filters keep Python out of the loop for the usual shape: known, and without problems.
        for key in filterfalse(known.__contains__, shapes):
            known[key] = list(run_hooks(self._hooks, decode_shape(key), dialect))
        for key in filter(known.__getitem__, shapes):
            use = decode_use(shapes[key])
            for rule, problem in known[key]:
                yield rule, problem._replace(at=use.place, times=use.lines)


class KernelChecks:
    """Calls `check_kernel` and `check_file`, except where a rule is known to find nothing."""

    def __init__(self, rules: Collection[Rule]) -> None:
        self._hooks = [*hooks_of(rules, "check_kernel"), *hooks_of(rules, "check_file")]
        self._cacheable = {rule.name for rule in rules if Policy.CACHEABLE in policy_of(rule)}
        self._built_in = [rule for rule in rules if isinstance(rule, BuiltInRule)]
        self._hooks_by_key: dict[Hashable, list[Hook]] = {}

    def run(self, kernel: Kernel, key: Hashable | None) -> Iterable[tuple[str, Problem]]:
        """Return the problems of a kernel as a whole. `key` is its `cache_key`."""
        if (hooks := self._hooks_by_key.get(key)) is not None:
            return run_hooks(hooks, kernel)
        problems = list(run_hooks(self._hooks, kernel))
        if key is not None:
            if len(self._hooks_by_key) > _MAX_REMEMBERED_KERNELS:
                self._hooks_by_key.clear()
            silent = self._cacheable - {rule for rule, _ in problems}
            silent.update(rule.name for rule in self._built_in if not rule.may_apply(kernel))
            self._hooks_by_key[key] = [hook for hook in self._hooks if hook.rule not in silent]
        return problems
