"""The list of rules. It is written by hand, so that nothing is registered by surprise."""

import os
from functools import lru_cache
from importlib import import_module

from tracefix.errors import TracefixError
from tracefix.rules.base import Rule
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.plugin_loading import load_rules
from tracefix.rules.policy import Policy
from tracefix.simulators.symptoms import Cause

# The module of each built-in rule. Fixes are applied in this order, phase by phase.
_MODULES_BY_PHASE = {
    "container": [
        "kernel.unreadable_file",
        "kernel.bad_container",
        "kernel.cuda_graph",
        "kernel.truncated_kernel",
        "kernel.wrong_container",
        "kernel.trailing_bytes",
    ],
    "text": [
        "kernel.line_endings",
        "kernel.bad_header",
        "kernel.implausible_header",
        # It records what it found before `bad_instruction` removes the evidence.
        "compat.dropped_wait",
        "kernel.bad_structure",
        "kernel.bad_instruction",
        "kernel.bad_addresses",
        "kernel.null_address",
        "kernel.store_destination",
        "kernel.inconsistent_pc",
    ],
    "structure": [
        "kernel.missing_exit",
        "kernel.block_count",
        "kernel.block_id",
        "kernel.warp_id",
        "kernel.lane_range",
    ],
    "warps": [
        "kernel.post_exit",
        "kernel.zero_mask_exit",
        "kernel.inst_count",
        "kernel.stats_mismatch",
        "kernel.modified_kernel",
    ],
    "tracing runs": [
        "kernel.stale_kernel",
        "lists.several_runs",
        "lists.lost_kernel",
    ],
    "lists": [
        "lists.bad_list_line",
        "lists.bad_memcpy",
        "lists.missing_list",
        "lists.empty_list",
        "lists.truncated_list",
        "lists.not_grouped",
        "lists.missing_kernel",
        "lists.unlisted_kernel",
        "lists.unsafe_name",
        "lists.unaligned_memcpy",
        "lists.huge_memcpy",
        "lists.trailing_memcpy",
        "lists.no_release",
    ],
    "compatibility": [
        "compat.unsupported_format",
        "compat.doubled_ldgsts",
        "compat.unknown_opcode",
        "compat.unsupported_arch",
        "compat.unsupported_variant",
        "compat.too_many_operands",
        "compat.access_width",
        "compat.misaligned_access",
        "compat.barrier_id",
        "compat.depbar_range",
        "compat.missing_trywait",
        "compat.bad_mbarrier",
        "compat.sync_deadlock",
        "compat.lone_exit",
        "compat.odd_warp",
        "compat.does_not_fit",
        "compat.bad_config",
    ],
    "plug-ins": [
        "plugin_error",
    ],
}
# Release 1.0.0 had these names for some causes, and a plug-in's `Problem` may still give them.
_FORMER_CAUSE_NAMES = {
    "cut": "truncated-text",
    "cut-xz": "truncated-xz",
    "cut-tracez": "truncated-tracez",
    "cut-raw": "truncated-raw",
    "cut-word": "truncated-keyword",
    "cut-copy": "truncated-memcpy",
    "cut-list": "truncated-name",
    "copy-fields": "memcpy-fields",
    "copy-numbers": "memcpy-numbers",
    "huge-copy": "endless-memcpy",
    "trailing-copy": "final-memcpy",
    "concurrent-copy": "concurrent-memcpy",
    "only-copies": "only-memcpys",
}


def _rule_in(module: str) -> type[BuiltInRule]:
    """Return the rule that a module defines. The class of `post_exit` is `PostExit`."""
    class_name = module.rpartition(".")[2].title().replace("_", "")
    rule: type[BuiltInRule] = getattr(import_module(f"tracefix.rules.{module}"), class_name)
    return rule


BUILT_IN: tuple[type[BuiltInRule], ...] = tuple(
    _rule_in(module) for modules in _MODULES_BY_PHASE.values() for module in modules
)
_CAUSES = {cause.name: cause for rule in BUILT_IN for cause in rule.causes}
CAUSES: dict[str, Cause] = _CAUSES | {
    former: _CAUSES[name] for former, name in _FORMER_CAUSE_NAMES.items()
}


@lru_cache(maxsize=8)
def rule_classes(plugins: tuple[str, ...], versions: tuple[int, ...]) -> dict[str, type[Rule]]:
    """Return the built-in rules, the installed ones and those in these files, by name.

    `versions` come from `plugin_versions`, so that an edited plug-in is loaded again.
    """
    classes: dict[str, type[Rule]] = {}
    for rule in (*BUILT_IN, *load_rules(plugins)):
        if classes.setdefault(rule.name, rule) is not rule:
            raise TracefixError(f"two rules are named {rule.name}: rename the plug-in's")
    return classes


def plugin_versions(plugins: tuple[str, ...]) -> tuple[int, ...]:
    """Return the modification times of plug-in files, for `rule_classes`."""
    try:
        return tuple(os.stat(path).st_mtime_ns for path in plugins)
    except OSError as error:
        raise TracefixError(f"{error.filename}: {error.strerror}") from error


def is_plugin(rule: Rule) -> bool:
    """Return whether a rule comes from a plug-in."""
    return type(rule) not in BUILT_IN


def policy_of(rule: Rule) -> Policy:
    """Return a rule's policy."""
    return rule.policy if isinstance(rule, BuiltInRule) else Policy.NONE


def names_with(policy: Policy) -> list[str]:
    """Return the names of the rules that have this policy."""
    return [rule.name for rule in BUILT_IN if rule.policy & policy]
