"""The entry point of `tracefix` and `python -m tracefix`."""

import sys


def run() -> None:
    try:
        from tracefix.cli import main
    except ImportError as error:
        # Python would exit with status 1, which means that the trace has errors.
        print(f"tracefix: the installation is incomplete ({error})", file=sys.stderr)
        sys.exit(2)
    main.run()


if __name__ == "__main__":
    run()
