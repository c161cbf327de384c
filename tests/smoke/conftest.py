import sys
from pathlib import Path

import pytest


@pytest.fixture
def stand_in():
    """The command of the stand-in simulator, with some of its `ACTION=TEXT` options."""
    program = Path(__file__).with_name("stand_in.py")
    return lambda *actions: [sys.executable, "-SE", str(program), *actions]
