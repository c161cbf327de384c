"""What goes into the repair of one kernel, and what comes out. All of it pickles."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracefix.checker.file_finding import FileFinding
from tracefix.config.options import parse_size
from tracefix.config.rule_config import RuleConfig
from tracefix.errors import TracefixError
from tracefix.parallel.memory import MemoryBudget, MemoryShare
from tracefix.results import Change
from tracefix.rules.base import RepairOptions
from tracefix.storage.staging import Staged
from tracefix.trace.containers import ContainerName
from tracefix.trace.files import PathLike
from tracefix.trace.reader import KernelFile


@dataclass(frozen=True)
class GroupingLimits:
    """`--memory`, `--tmp` and `--no-space-check`."""

    memory: MemoryBudget
    tmp: str | None
    check_space: bool

    @classmethod
    def from_arguments(
        cls, memory: int | str, tmp: PathLike | None, check_space: bool
    ) -> "GroupingLimits":
        """Return the limits, or raise if an argument is invalid."""
        if tmp is not None and not (os.path.isdir(tmp) and os.access(tmp, os.W_OK | os.X_OK)):
            raise TracefixError(f"--tmp {tmp} is not a folder that you can write in")
        return cls(
            MemoryBudget(parse_size(memory)),
            None if tmp is None else os.path.abspath(tmp),
            check_space,
        )


@dataclass(frozen=True)
class RepairContext:
    """What holds for every kernel of a folder."""

    rule_config: RuleConfig
    options: RepairOptions
    # The folder for temporary files. See `writes_files`.
    staging: str | None
    memory: MemoryShare
    # Where a sort spills to, if not to `staging`.
    tmp: str | None
    # The container to write, if not the one that each kernel has.
    container: ContainerName | None = None
    # Whether to apply only the fixes of `--salvage`, as `process` does.
    salvage_only: bool = False
    # Whether to find out if each raw file is redundant, for `--delete-raw`.
    verify_raw: bool = False
    # False while more tasks run than there is memory for. See `SortDeferredError`.
    may_sort: bool = True

    @property
    def writes_files(self) -> bool:
        """False in a dry run, and in a read-only folder until a change is needed and refused."""
        return self.staging is not None


class KernelInputs(NamedTuple):
    """The files of one kernel. At least one of the two exists."""

    # The name in the list.
    name: str
    grouped: KernelFile | None
    raw: KernelFile | None
    # Whether the grouped file is in another folder than the output, and goes there even if valid.
    must_copy: bool = False

    @property
    def main(self) -> KernelFile:
        """The grouped file, or else the raw one."""
        file = self.grouped or self.raw
        assert file is not None
        return file


class KernelResult(NamedTuple):
    """What became of one kernel."""

    # The name that the list should give. None if there is no grouped file.
    name: str | None
    # What is still wrong with it.
    findings: list[FileFinding]
    changes: Sequence[Change] = ()
    # The new file, ready to be committed.
    staged: Staged | None = None
    # What was asked for and not done, and anything else that the user should know.
    notices: Sequence[str] = ()
    # Whether the grouped file holds everything that the raw file does.
    raw_is_redundant: bool = False
    # The error for a change that was not made, if the kernel has no other error to show for it.
    refusal: FileFinding | None = None
    # False if a dry run would group the kernel, so that its lines have not been checked.
    is_checked: bool = True
