"""The entry point for `python tools/differential`."""

import sys
from pathlib import Path

# The modules here are a package, so the project's root takes this folder's place on the path.
sys.path[0] = str(Path(__file__).resolve().parents[2])

from tools.differential.cli import main  # noqa: E402

sys.exit(main())
