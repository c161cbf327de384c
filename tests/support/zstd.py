"""Python's own zstd, which is independent of the binding that tracefix uses."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd
