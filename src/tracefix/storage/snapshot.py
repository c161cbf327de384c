"""What a journal records about its folder, so that a later tracing run can be recognised."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from tracefix.storage.records import field_of
from tracefix.trace import limits, names
from tracefix.trace.digests import digest_if_readable, digest_of_chunks
from tracefix.trace.directory import Directory
from tracefix.trace.files import open_regular

_SAMPLED_KERNELS = 16
_SAMPLED_BYTES = 1 * limits.MIB


class Snapshot(NamedTuple):
    """A summary of a trace folder before a command changed it."""

    # The digest of each statistics file, or None if it could not be read.
    statistics: dict[str, str | None]
    # The CUDA contexts in the kernels' names. Each run usually has another.
    contexts: list[str]
    # The `sample_digest` of some kernel files, by name. They are spread evenly over the run.
    samples: dict[str, str]

    @classmethod
    def of_folder(cls, folder: str) -> "Snapshot":
        """Return the snapshot of a folder as it is now."""
        files = Directory(Path(folder))
        kernels = files.kernel_files
        sampled = kernels[:: len(kernels) // _SAMPLED_KERNELS + 1]
        return cls(
            statistics={
                name: digest_if_readable(files.path_of(name)) for name in files.stats_files
            },
            contexts=sorted(set(map(names.context, kernels))),
            samples={
                name: digest for name in sampled if (digest := sample_digest(files.path_of(name)))
            },
        )

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Snapshot":
        """Return the snapshot that is stored in a journal's heading."""
        return cls(
            field_of(fields, "statistics", dict),
            field_of(fields, "contexts", list),
            field_of(fields, "samples", dict),
        )


def sample_digest(path: str) -> str | None:
    """Return a digest of a file's size and first bytes, or None if it cannot be read."""
    try:
        with open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
            return digest_of_chunks([b"%d\n" % size, file.read(_SAMPLED_BYTES)])
    except OSError:
        return None
