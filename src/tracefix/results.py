"""What the commands other than `check` give back."""

from dataclasses import dataclass, field

from tracefix.findings import Finding, Report


@dataclass
class Change:
    """What one rule or step did to one file."""

    rule: str
    file: str
    # May hold `{count}` and `{s}`, so that changes of one kind can be added up.
    template: str
    count: int = 1
    # Instruction lines removed and invented, and stores that a lane no longer makes.
    removed: int = 0
    invented: int = 0
    stores: int = 0
    # After a salvage, the share of the kernel's blocks that is left.
    share: float | None = None
    # What it does to the simulation's results. Empty if nothing.
    accuracy: str = ""
    folder: str = ""

    @property
    def what(self) -> str:
        plural = "" if self.count == 1 else "s"
        return self.template.replace("{count}", f"{self.count:,}").replace("{s}", plural)


@dataclass
class Result:
    """Of a command that writes. `report` has what is still wrong afterwards."""

    report: Report = field(default_factory=Report)
    changes: list[Change] = field(default_factory=list)
    # Paths that open from the working directory. In a dry run, those that would be written.
    written: list[str] = field(default_factory=list)
    dry_run: bool = False
    # The folders in which `undo` would put originals back.
    undoable: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.report.ok


@dataclass
class Undone:
    folder: str
    command: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # The files that nothing is proven to reproduce, and where each now is.
    set_aside: dict[str, str] = field(default_factory=dict)
    # Those of them that had been edited since the command wrote them.
    edited: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass
class RecordedCommand:
    """One run of a writing command that is on record."""

    command: str
    # In ISO 8601.
    started: str
    finished: bool
    # The trace folders that it wrote in, and the number of files that it wrote.
    folders: list[str]
    files: int


@dataclass
class Cleaned:
    """What `clean` deleted in one folder."""

    folder: str
    backups: int
    set_aside: int
    # A file that has another hard link frees nothing.
    bytes_freed: int


@dataclass(slots=True)
class KernelStats:
    file: str
    id: int
    name: str
    short_name: str
    # Guessed from the name. None if no pattern matches.
    kind: str | None
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    warps: int
    warp_instructions: int
    thread_instructions: int
    # Warp instructions by class.
    mix: dict[str, int]
    # How many lines of the list it stands for.
    launches: int = 1

    @property
    def lane_use(self) -> float:
        return self.thread_instructions / (32 * self.warp_instructions or 1)


@dataclass
class Repeat:
    """A run of launches that comes again and again."""

    launches: int
    times: int
    # The `--kernels` that keeps one of them.
    kernels: str


@dataclass
class Stats:
    folder: str
    # One for each launch, in the list's order.
    kernels: list[KernelStats]
    repeat: Repeat | None
    # Why some counts are partial or absent.
    findings: list[Finding]
    # What a tree walk passed over.
    notices: list[str] = field(default_factory=list)


@dataclass
class ShownLine:
    line: int
    text: str
    # None for a line that is not an instruction.
    mask: int | None
    is_exit: bool
    # The lanes that an earlier EXIT named.
    gone: int


@dataclass
class WarpView:
    file: str
    kernel: str
    block: tuple[int, int, int] | None
    warp: int | None
    # The lanes that exist.
    lanes: int
    instructions: int
    # The line asked for, or the one that matters most.
    line: int
    lines: list[ShownLine]


@dataclass
class Diagnosis:
    # None if it cannot be told.
    trace_fault: bool | None
    # The kernel file that was running.
    kernel: str | None
    # The log's own line that tells of the failure.
    failure: str | None
    explanation: str
    findings: list[Finding] = field(default_factory=list)


@dataclass
class RuleText:
    name: str
    kind: str
    summary: str
    explanation: str
    repair: str
    # What each release does about it.
    symptoms: list[str]
