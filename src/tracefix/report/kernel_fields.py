"""The attributes of `KernelStats` with which a row of `stats` starts, in both CSV and JSON."""

KERNEL_FIELDS = (
    "file",
    "id",
    "name",
    "short_name",
    "kind",
    "grid",
    "block",
    "launches",
    "warps",
    "warp_instructions",
    "thread_instructions",
    "lane_use",
)
