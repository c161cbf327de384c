"""Writing a tracefix.yaml or a plug-in for a test."""

from tests.support.traces import FAULTY, folder
from tracefix import api

EVERY_RULE = [rule.name for rule in api.rules()]
SILENCERS = {
    "ignore": f"ignore: [{', '.join(EVERY_RULE)}]",
    "select": "select: [zero-mask-exit]",
    "severity": "severity:\n" + "".join(f"  {name}: note\n" for name in EVERY_RULE),
}


def plugin(tmp_path, body, name="mine"):
    path = tmp_path / f"{name}.py"
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    path.write_text(
        f"from tracefix.api import *\nclass Mine(Rule):\n    name = '{name}'\n{indented}"
    )
    return path


def with_settings(tmp_path, text, *kernels):
    (tmp_path / "tracefix.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder(tmp_path / "run/traces", *(kernels or [FAULTY]))
