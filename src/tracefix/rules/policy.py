"""How the commands treat a rule's findings. They ask for a policy, never for a rule's name."""

from enum import Flag, auto


class Policy(Flag):
    """The properties that a built-in rule declares. A plug-in's rule has none."""

    NONE = 0

    # Checking

    # No setting can turn the rule off or lower its severity.
    MANDATORY = auto()
    # Part of the trace is not there to be checked. A settings file that was found, and not named
    # by the user, cannot turn the rule off or lower its severity.
    PROTECTED = auto()
    # If the rule finds nothing in a kernel, it finds nothing in any kernel with the same
    # `Kernel.cache_key`, and is not called for those.
    CACHEABLE = auto()
    # What the rule finds in a kernel follows from `Kernel.cache_key` and `Body.summary_key`, so
    # launches for which those are equal share the answer. It must not read the text or the name.
    USES_SUMMARY_ONLY = auto()
    # The finding says only that a file is absent or unlisted. A finding in the kernel's raw file
    # says more, and replaces it.
    ABOUT_PRESENCE = auto()
    # `stats` reports the error, because it makes the counts partial.
    INVALIDATES_COUNTS = auto()
    # The finding may point past the faulty warp, at the end of its thread block.
    REPORTED_AT_BLOCK_END = auto()
    # The findings of all kernels are added up into one for the folder.
    ONCE_PER_FOLDER = auto()
    # The errors of all such rules in a folder get one command, with the flags that any needs.
    SHARES_FIX = auto()
    # The error says that `shmem`, `nregs` and `binary version` are meaningless.
    INVALIDATES_HEADER = auto()
    # The rule judges those values, so such an error replaces its findings.
    JUDGES_HEADER = auto()
    # Without the kernel's row in the tracer's statistics file, the error may be lost or lowered.
    NEEDS_STATISTICS = auto()

    # Repairing

    # The text ends early, which hides every other error in the kernel.
    TRUNCATION = auto()
    # The fault is in the container, so no line of a corrupt file can be trusted.
    CONTAINER_FAULT = auto()
    # Salvaging a truncated kernel must not leave this error.
    STRUCTURAL = auto()
    # A crash leaves this error at the end of a list, and `repair` takes those kernels off it.
    CRASH_SYMPTOM = auto()
    # The file is raw and only has to be grouped. It counts even past the end of the list.
    NEEDS_GROUPING = auto()
    # `repair` groups the kernel again if its raw file is there.
    FIXED_BY_REGROUPING = auto()
    # The kernel or the list is from another tracing run than the files beside it.
    OTHER_TRACING_RUN = auto()
    # `process` leaves a kernel with this error off the list.
    BLOCKS_LISTING = auto()
    # `process --salvage` groups a raw kernel with this error.
    SALVAGEABLE_RAW = auto()

    # Reading with `api.open_kernel`

    # What is read is incomplete or wrong. The reader raises for an error, and warns of a warning.
    AFFECTS_READER = auto()
    # The same, unless the kernel has every line that the tracer counted, as after `INSTR_END`.
    SUGGESTS_LOST_LINES = auto()

    # Diagnosing

    # The trace is intact and the simulator lacks something, so only the predicted message follows.
    UNSUPPORTED_INPUT = auto()
    # The GPU configuration is at fault, and not the trace.
    CONFIGURATION_FAULT = auto()
    # The trace is valid, and the failure is a bug in the simulator.
    SIMULATOR_FAULT = auto()
    # A release either stops at the fault or is not affected, so a finished run is correct.
    HARMLESS_IF_FINISHED = auto()
    # It cannot have affected a run that was given a path without shell characters.
    NEEDS_UNSAFE_PATH = auto()
