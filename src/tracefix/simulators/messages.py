"""What the simulators print when they fail, for the messages that have several causes."""


def assertion(condition: str) -> str:
    """Return what the C library prints when this assertion fails."""
    return f"Assertion `{condition}' failed"


DEADLOCK = "ERROR ** deadlock detected"
SEGFAULT = "Segmentation fault"
FLOATING_POINT_EXCEPTION = "Floating point exception"
OUT_OF_MEMORY = "std::bad_alloc"
INVALID_ARGUMENT = "std::invalid_argument"
OUT_OF_RANGE = "vector::_M_range_check"
CANNOT_OPEN = "Unable to open file"
UNSUPPORTED_FILE_TYPE = "Unsupported file type!"
UNSUPPORTED_VERSION = "unsupported binary version"
UNSUPPORTED_ADDRESS_MODE = "Unsupported address mode"
CORRUPT_XZ = "Compressed data is corrupt"
BLOCK_TOO_LARGE = "Shader kernel CTA (block) size is too large"
SHARED_MEMORY_OVER_CACHE = "total_shmem <= shmem_opt_list.back()"
TOO_FEW_RESOURCES = "Kernel requires more resources than shader has"
UNDEFINED_INSTRUCTION = ("ERROR:  undefined instruction", assertion('0 && "undefined instruction"'))
LANE_NOT_ACTIVE = assertion("m_active_threads.test(lane)")
LANES_STILL_ACTIVE = assertion("active.any() == false")
EMPTY_WARP = assertion("warp_traces.size() > 0")
NO_FINAL_NEWLINE = assertion("line.back() == '\\n'")
OUTSIDE_THREAD_BLOCK = assertion("start_of_tb_stream_found")
TOO_MANY_SOURCES = assertion("reg_srcs_num <= MAX_SRC")
TOO_MANY_DESTINATIONS = assertion("reg_dsts_num <= MAX_DST")
NO_KERNEL = assertion("k")
MEMCPY_FIELD_COUNT = assertion("params.size() == 3")
LOCAL_WORD = "local_word"
UNKNOWN_OPTION = "ERROR: Unknown Option"
BAD_OPTION_VALUE = "ERROR: Cannot parse value"

# The simulator stops at these before it opens a kernel.
REJECTED_OPTION = (UNKNOWN_OPTION, BAD_OPTION_VALUE)
# The simulator prints these to stdout and aborts without flushing it, so a log file lacks them.
LOST_IN_THE_BUFFER = (BLOCK_TOO_LARGE, TOO_FEW_RESOURCES)
# The shell prints these, and its output may not be in the log.
FROM_THE_SHELL = (SEGFAULT, FLOATING_POINT_EXCEPTION)

# Other programs may print these too, so they say nothing unless the log is Accel-Sim's.
GENERIC = (
    SEGFAULT,
    FLOATING_POINT_EXCEPTION,
    OUT_OF_MEMORY,
    INVALID_ARGUMENT,
    OUT_OF_RANGE,
    CANNOT_OPEN,
    UNSUPPORTED_FILE_TYPE,
    LOCAL_WORD,
    CORRUPT_XZ,
    UNSUPPORTED_ADDRESS_MODE,
    NO_KERNEL,
)
