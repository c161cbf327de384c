"""Reading from a folder's journals which raw file each grouped kernel was made from."""

import os

from tracefix.storage.journal import readable_records
from tracefix.storage.records import Record
from tracefix.trace import names
from tracefix.trace.provenance import RecordedGrouping


def recorded_groupings(folder: str) -> dict[str, RecordedGrouping]:
    """Return the last grouping of each kernel, by its path in the folder without the suffix."""
    groupings: dict[str, RecordedGrouping] = {}
    for record in readable_records(folder):
        _apply_record(record, groupings)
    return groupings


def _apply_record(record: Record, groupings: dict[str, RecordedGrouping]) -> None:
    """Update `groupings` if the record grouped a raw file, or rewrote a kernel grouped before."""
    key = names.stem(os.path.normpath(record.name))
    for source in record.sources:
        earlier = groupings.get(key)
        if source.lines_digest is not None:
            groupings[key] = RecordedGrouping(
                source.size, source.digest, source.ctime_ns, source.lines_digest, (record.digest,)
            )
        elif earlier and source.digest in earlier.grouped_digests:
            digests = (*earlier.grouped_digests, record.digest)
            groupings[key] = earlier._replace(grouped_digests=digests)
