"""The entry point of `tracefix` and `python -m tracefix`."""

import gc
import sys


def run() -> None:
    """Run the command line, or explain that a module it needs is missing."""
    # A run makes many small objects and hardly any cycles, so collecting often only wastes time.
    gc.set_threshold(100_000)
    try:
        from tracefix.cli import main
    except ImportError as error:
        # Python would exit with status 1, which means that the trace has errors.
        message = f"the installation is incomplete ({error}). Install tracefix again"
        print(f"tracefix: {message}", file=sys.stderr)
        sys.exit(2)
    main.run()


if __name__ == "__main__":
    run()
