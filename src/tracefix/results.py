"""What the API's functions return. The results of `check` are in `findings.py`."""

from dataclasses import dataclass, field

from tracefix.diagnoses import Diagnosis as Diagnosis  # Release 1.0.0 had it here.
from tracefix.findings import Finding, Report


@dataclass
class Change:
    """What one rule or step did to one file.

    Attributes:
        rule: The name of the rule whose fix made the change, or else of the command.
        file: The file that was changed, relative to the folder given.
        template: The description, in which `{count}` stands for the count and `{s}` for a plural
            ending, so that changes of one kind can be added up. `what` has them filled in.
        count: How many times the change was made in this file.
        removed: The number of instruction lines that were removed.
        invented: The number of instruction lines that were added, and that the GPU never ran.
        stores: The number of stores that some lane no longer makes.
        share: The fraction of the kernel's thread blocks that is left after `salvage` or `blocks`,
            from 0 to 1. It is None for other changes.
        accuracy: How the change affects the simulation's results. It is empty if it does not.
        folder: The trace folder, as a path that opens from the working directory.
    """

    rule: str
    file: str
    template: str
    count: int = 1
    removed: int = 0
    invented: int = 0
    stores: int = 0
    share: float | None = None
    accuracy: str = ""
    folder: str = ""

    @property
    def what(self) -> str:
        """The description of the change, with its count filled in."""
        ending = "" if self.count == 1 else "s"
        return self.template.replace("{count}", f"{self.count:,}").replace("{s}", ending)


@dataclass
class Sample:
    """How much of a run `select` kept with `sample`, `unique` or `blocks`.

    The last two attributes are None if some kernels are missing or damaged.

    Attributes:
        launches: The number of launches that it was chosen from, after the other filters.
        launches_kept: The number of launches that were written.
        work_kept: The fraction of the thread instructions that was written, from 0 to 1.
        instruction_error: The relative error of the weighted thread instructions, such as -0.01.
    """

    launches: int
    launches_kept: int
    work_kept: float | None = None
    instruction_error: float | None = None


@dataclass
class Conversion:
    """The totals of `convert`, over all listed kernels.

    Attributes:
        bytes_before: The size of their files before the command.
        bytes_after: The size of the files that the lists now name, without any kept originals.
        readable_by: The releases that can read the containers of all those files. `check` says
            which of them also run the kernels.
    """

    bytes_before: int
    bytes_after: int
    readable_by: list[str]


@dataclass
class Result:
    """The result of `repair`, `process`, `select` or `convert`.

    Attributes:
        report: The problems that remain afterwards.
        changes: What was changed, with one entry for each file and kind of change.
        written: The files that were written, as paths that open from the working directory. After
            a dry run, those that would have been written.
        dry_run: Whether this was a dry run, which writes nothing.
        undoable: The folders in which `undo` would restore the original files.
        sample: How much was kept, if `select` was given `sample`, `unique` or `blocks`.
        conversion: The sizes before and after `convert`, and who can read its result.
    """

    report: Report = field(default_factory=Report)
    changes: list[Change] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    dry_run: bool = False
    undoable: list[str] = field(default_factory=list)
    sample: Sample | None = None
    conversion: Conversion | None = None

    @property
    def ok(self) -> bool:
        """Whether no error remains, nor with `strict` any warning."""
        return self.report.ok


@dataclass
class Undone:
    """What `undo` did in one folder. File names are relative to that folder.

    Attributes:
        folder: The path of the folder.
        command: The command that was undone, such as "repair".
        restored: The files whose originals were put back.
        removed: The files that the command had created, and that were taken away.
        set_aside: The files that were moved instead of deleted, because nothing proves that they
            can be recreated. Each name maps to the path where that file is now.
        edited: The names in `set_aside` of files that were edited after the command wrote them.
        notices: Anything else that the user should know, as sentences.
    """

    folder: str
    command: str
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    edited: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass
class RecordedCommand:
    """One run of a command that wrote files, as `history` lists it.

    Attributes:
        command: The command's name, such as "repair".
        started: When it started, in ISO 8601 format.
        finished: Whether it ran to its end. It is False if it was interrupted.
        folders: The trace folders that it wrote in.
        files: The number of files that it wrote.
    """

    command: str
    started: str
    finished: bool
    folders: list[str]
    files: int


@dataclass
class Cleaned:
    """What `clean` deleted in one folder.

    Attributes:
        folder: The path of the folder.
        backups: The number of backup files that were deleted.
        set_aside: The number of files that `undo` had set aside, and that were deleted.
        bytes_freed: The disk space that this freed. A file with another hard link frees none.
    """

    folder: str
    backups: int
    set_aside: int
    bytes_freed: int


@dataclass(slots=True)
class KernelStats:
    """The instruction counts of one kernel launch, or the sums for all launches of one kernel.

    A sum has the `file`, `id`, `grid` and `block` of its largest launch.

    Attributes:
        file: The kernel's file, relative to the folder given.
        id: The kernel id from the header, or else the number in the file's name, or else 0.
        name: The kernel's name as the header has it, which is usually mangled.
        short_name: The demangled name without its types.
        kind: What the kernel does, as guessed from its name. It is None if no pattern matches.
        grid: The size of the grid in thread blocks, as (x, y, z).
        block: The size of a thread block in threads, as (x, y, z).
        warps: The number of warps in the trace.
        warp_instructions: The number of instruction lines.
        thread_instructions: The number of active lanes, summed over all instruction lines.
        mix: The number of warp instructions in each class, such as "memory" or "tensor".
        launches: The number of launches that these counts cover.
        polling: The number of warp instructions in loops that poll an mbarrier. `mix` counts them
            as "control".
    """

    file: str
    id: int
    name: str
    short_name: str
    kind: str | None
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    warps: int
    warp_instructions: int
    thread_instructions: int
    mix: dict[str, int]
    launches: int = 1
    polling: int = 0

    @property
    def lane_use(self) -> float:
        """The average fraction of a warp's 32 lanes that is active, from 0 to 1."""
        return self.thread_instructions / (32 * self.warp_instructions or 1)


@dataclass
class Repeat:
    """A sequence of kernel launches that repeats, such as a training step.

    Attributes:
        launches: The number of launches in the sequence.
        times: How many times in a row the sequence occurs.
        kernels: The value for `select --kernels` that keeps one occurrence, such as "5-20".
    """

    launches: int
    times: int
    kernels: str


@dataclass
class Stats:
    """The result of `stats`.

    Attributes:
        folder: The path that was given.
        kernels: The counts of each launch, in the order of the kernel list.
        repeat: The longest repeating sequence of launches. It is None if there is none, if its
            repetitions differ in work, or if the path has several kernel lists.
        findings: The errors because of which some counts are incomplete or missing.
        notices: Sentences that name the parts of a tree of folders that were skipped.
        has_weights: Whether some folder has a `weights.csv`. The counts are not multiplied by it.
    """

    folder: str
    kernels: list[KernelStats]
    repeat: Repeat | None
    findings: list[Finding]
    notices: list[str] = field(default_factory=list)
    has_weights: bool = False


@dataclass
class Metric:
    """One figure of an `Estimate`.

    Attributes:
        estimate: The value for the whole run. It is None if the sample cannot give it.
        reliable: Whether there is evidence that the value is within 10% of a full simulation's.
        reason: Why it is or is not reliable, as a sentence.
    """

    estimate: float | None
    reliable: bool
    reason: str


@dataclass
class Estimate:
    """The result of `estimate`.

    Attributes:
        folder: The path of the sample.
        launches: The number of launches that the sample stands for.
        launches_simulated: The number of launches in the sample.
        metrics: The figures by their names in the log, such as "gpu_sim_cycle".
    """

    folder: str
    launches: int
    launches_simulated: int
    metrics: dict[str, Metric]


@dataclass
class ShownLine:
    """One line of a `WarpView`. In each mask, bit N stands for lane N.

    Attributes:
        line: The line number in the kernel's text, counted from 1.
        text: The PC, opcode, registers and first address; or the line itself if it is not valid.
        mask: The active mask. It is None for a line that is not a valid instruction.
        is_exit: Whether the instruction is an EXIT.
        gone: The mask of the lanes that were active in an earlier EXIT of this warp.
    """

    line: int
    text: str
    mask: int | None
    is_exit: bool
    gone: int


@dataclass
class WarpView:
    """The result of `show`: some consecutive lines of one warp.

    Attributes:
        file: The path of the kernel's file.
        kernel: The kernel's demangled name without its types.
        block: The id of the warp's thread block, or None if the trace does not give a valid one.
        warp: The warp's number in its thread block, or None if the trace does not give one.
        lanes: The mask of the lanes that exist. A thread block's last warp may have fewer than 32.
        instructions: The number of instruction lines in the warp.
        line: The line in focus: the one asked for, or else the first EXIT after which one of its
            lanes is still active, or else the warp's last line.
        lines: That line and those around it.
    """

    file: str
    kernel: str
    block: tuple[int, int, int] | None
    warp: int | None
    lanes: int
    instructions: int
    line: int
    lines: list[ShownLine]


@dataclass
class SmokePart:
    """What the simulator did with one part of the sample that `smoke` takes.

    Attributes:
        kind: "trivial" for the kernel that tests the command; "block", "cluster" or "file" for so
            much of a kernel; "list" for lines of a kernel list; or "occupancy" for empty thread
            blocks that fill the GPU as a kernel's would.
        status: "passed", "failed" or "not tested".
        file: The kernel or kernel list that the part was taken from.
        kernel: The file of the kernel that the part tests, if it tests one.
        block: The id of the thread block in that kernel.
        line: The line of `file` that is at fault, if it is known.
        cause: "trace", "config", "simulator", "environment", "limit" or "unknown"; or "none".
        failure: What the simulator said, or else how it ended. It is None if the part passed.
        explanation: What went wrong and what to do about it, as sentences.
        instruction: The line without which the part no longer fails, if shrinking found one.
        reproducer: The folder in which `keep` saved the part.
        findings: The errors in the original that explain the failure.
    """

    kind: str
    status: str
    file: str | None = None
    kernel: str | None = None
    block: tuple[int, int, int] | None = None
    line: int | None = None
    cause: str = "none"
    failure: str | None = None
    explanation: str = ""
    instruction: str | None = None
    reproducer: str | None = None
    findings: list[Finding] = field(default_factory=list)


@dataclass
class Smoke:
    """The result of `smoke`.

    Attributes:
        folder: The path of the traces.
        kernels: The number of kernel files that were sampled.
        status: "failed" if a simulation would fail, "passed" if every part passed, and otherwise
            "not tested": the simulator did not start, or some of the sample was not run to its end.
        parts: The parts of the sample: first those that failed, then those that were not tested.
        notices: Sentences on what the sample leaves out.
    """

    folder: str
    kernels: int
    status: str
    parts: list[SmokePart]
    notices: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether every part passed."""
        return self.status == "passed"


@dataclass
class RuleText:
    """The documentation of one rule, as `rules` returns it.

    Attributes:
        name: The rule's name.
        kind: "damage" for an error; "fit" for a valid trace that some release cannot run; or
            "warning" or "note".
        summary: What the rule finds, in one sentence.
        explanation: The details, as paragraphs with an empty line between them.
        repair: What `repair` does about it.
        symptoms: What the simulator does about it. Each entry starts with the releases concerned.
        example: Some faulty lines that the rule would report. It is empty if there is no example.
    """

    name: str
    kind: str
    summary: str
    explanation: str
    repair: str
    symptoms: list[str]
    example: str = ""
