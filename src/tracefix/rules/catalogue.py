"""Our rules, listed by hand so that nothing registers by surprise."""

from tracefix.rules.addresses import BadAddresses, MisalignedAccess, NullAddress
from tracefix.rules.bad_header import BadHeader, ImplausibleHeader
from tracefix.rules.containers import BadContainer, UnreadableFile, WrongContainer
from tracefix.rules.contract import Rule
from tracefix.rules.copies import BadMemcpy, HugeMemcpy, TrailingMemcpy, UnalignedMemcpy
from tracefix.rules.counts import BlockCount, BlockId, InstCount, LaneRange, StatsMismatch, WarpId
from tracefix.rules.does_not_fit import DoesNotFit
from tracefix.rules.exits import LoneExit, MissingExit, ZeroMaskExit
from tracefix.rules.grammar import BadInstruction, BadStructure
from tracefix.rules.line_endings import LineEndings
from tracefix.rules.list_files import MissingKernel, UnlistedKernel, UnsafeName
from tracefix.rules.lists import BadListLine, EmptyList, MissingList, NotGrouped, TruncatedList
from tracefix.rules.plugins import PluginError
from tracefix.rules.post_exit import PostExit
from tracefix.rules.support import UnknownOpcode, UnsupportedArch
from tracefix.rules.too_many_operands import TooManyOperands
from tracefix.rules.tracing_runs import LostKernel, SeveralRuns, StaleKernel
from tracefix.rules.truncated_kernel import TruncatedKernel
from tracefix.rules.unsupported_format import UnsupportedFormat
from tracefix.rules.unsupported_variant import UnsupportedVariant
from tracefix.rules.waits import BarrierId, DepbarRange, DoubledLdgsts, MissingTrywait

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
