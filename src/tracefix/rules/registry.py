"""Our rules, listed by hand so that nothing registers by surprise."""

from functools import lru_cache

from tracefix.errors import TracefixError
from tracefix.rules.base import Rule
from tracefix.rules.compat.barrier_id import BarrierId
from tracefix.rules.compat.depbar_range import DepbarRange
from tracefix.rules.compat.does_not_fit import DoesNotFit
from tracefix.rules.compat.doubled_ldgsts import DoubledLdgsts
from tracefix.rules.compat.lone_exit import LoneExit
from tracefix.rules.compat.misaligned_access import MisalignedAccess
from tracefix.rules.compat.missing_trywait import MissingTrywait
from tracefix.rules.compat.too_many_operands import TooManyOperands
from tracefix.rules.compat.unknown_opcode import UnknownOpcode
from tracefix.rules.compat.unsupported_arch import UnsupportedArch
from tracefix.rules.compat.unsupported_format import UnsupportedFormat
from tracefix.rules.compat.unsupported_variant import UnsupportedVariant
from tracefix.rules.kernel.bad_addresses import BadAddresses
from tracefix.rules.kernel.bad_container import BadContainer
from tracefix.rules.kernel.bad_header import BadHeader
from tracefix.rules.kernel.bad_instruction import BadInstruction
from tracefix.rules.kernel.bad_structure import BadStructure
from tracefix.rules.kernel.block_count import BlockCount
from tracefix.rules.kernel.block_id import BlockId
from tracefix.rules.kernel.implausible_header import ImplausibleHeader
from tracefix.rules.kernel.inst_count import InstCount
from tracefix.rules.kernel.lane_range import LaneRange
from tracefix.rules.kernel.line_endings import LineEndings
from tracefix.rules.kernel.missing_exit import MissingExit
from tracefix.rules.kernel.null_address import NullAddress
from tracefix.rules.kernel.post_exit import PostExit
from tracefix.rules.kernel.stale_kernel import StaleKernel
from tracefix.rules.kernel.stats_mismatch import StatsMismatch
from tracefix.rules.kernel.truncated_kernel import TruncatedKernel
from tracefix.rules.kernel.unreadable_file import UnreadableFile
from tracefix.rules.kernel.warp_id import WarpId
from tracefix.rules.kernel.wrong_container import WrongContainer
from tracefix.rules.kernel.zero_mask_exit import ZeroMaskExit
from tracefix.rules.lists.bad_list_line import BadListLine
from tracefix.rules.lists.bad_memcpy import BadMemcpy
from tracefix.rules.lists.empty_list import EmptyList
from tracefix.rules.lists.huge_memcpy import HugeMemcpy
from tracefix.rules.lists.lost_kernel import LostKernel
from tracefix.rules.lists.missing_kernel import MissingKernel
from tracefix.rules.lists.missing_list import MissingList
from tracefix.rules.lists.not_grouped import NotGrouped
from tracefix.rules.lists.several_runs import SeveralRuns
from tracefix.rules.lists.trailing_memcpy import TrailingMemcpy
from tracefix.rules.lists.truncated_list import TruncatedList
from tracefix.rules.lists.unaligned_memcpy import UnalignedMemcpy
from tracefix.rules.lists.unlisted_kernel import UnlistedKernel
from tracefix.rules.lists.unsafe_name import UnsafeName
from tracefix.rules.plugin_error import PluginError
from tracefix.rules.plugin_loading import load_rules

# Repairs are made in this order: the file, its text, its warps, and last what a release needs.
BUILT_IN: tuple[type[Rule], ...] = (
    *(UnreadableFile, BadContainer, TruncatedKernel, WrongContainer, LineEndings),
    *(BadHeader, ImplausibleHeader, BadStructure, BadInstruction, BadAddresses, NullAddress),
    *(MissingExit, BlockCount, BlockId, WarpId, LaneRange),
    *(PostExit, ZeroMaskExit, InstCount, StatsMismatch),
    *(StaleKernel, SeveralRuns, LostKernel),
    *(BadListLine, BadMemcpy, MissingList, EmptyList, TruncatedList, NotGrouped),
    *(MissingKernel, UnlistedKernel, UnsafeName, UnalignedMemcpy, HugeMemcpy, TrailingMemcpy),
    *(UnsupportedFormat, DoubledLdgsts, UnknownOpcode, UnsupportedArch, UnsupportedVariant),
    *(TooManyOperands, MisalignedAccess, BarrierId, DepbarRange, MissingTrywait, LoneExit),
    *(DoesNotFit, PluginError),
)

# Settings can neither turn these off nor lower their severity.
MANDATORY: tuple[type[Rule], ...] = (UnreadableFile, PluginError)

# The errors which say that a file, or the end of one, is not there to be checked.
ABSENT_FILES: tuple[type[Rule], ...] = (
    MissingList,
    EmptyList,
    TruncatedList,
    MissingKernel,
    TruncatedKernel,
)

# If one of these finds nothing in a kernel, it finds nothing in any other kernel with the same
# `Kernel.cache_key`, and is not called for it. A rule that is not named here is always called.
CACHEABLE: tuple[type[Rule], ...] = (
    BadContainer,
    TruncatedKernel,
    WrongContainer,
    LineEndings,
    BadHeader,
    ImplausibleHeader,
    BadStructure,
    BadInstruction,
    BadAddresses,
    MissingExit,
    BlockCount,
    BlockId,
    WarpId,
    StatsMismatch,
    NotGrouped,
    UnsupportedFormat,
    UnsupportedArch,
    DoesNotFit,
)


@lru_cache(maxsize=8)
def rule_classes(plugins: tuple[str, ...], times: tuple[int, ...] = ()) -> dict[str, type[Rule]]:
    classes: dict[str, type[Rule]] = {}
    for rule in (*BUILT_IN, *load_rules(plugins)):
        if classes.setdefault(rule.name, rule) is not rule:
            raise TracefixError(f"a plug-in's rule is named {rule.name}, and so is another rule")
    return classes


def overrides(rule: Rule, hook: str) -> bool:
    return getattr(type(rule), hook) is not getattr(Rule, hook)


def is_plugin(rule: Rule) -> bool:
    return type(rule) not in BUILT_IN
