"""The manual documents every input limit."""

from tests.support import traces
from tracefix.trace import limits


def test_the_manual_has_every_limit():
    manual = (traces.ROOT / "docs" / "limits.md").read_text()
    named = (
        name for name in vars(limits) if name.isupper() and not name.startswith(("MAX_", "MIB"))
    )
    assert [name for name in named if f"| `{name}` |" not in manual] == []
