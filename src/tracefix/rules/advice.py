"""The flags and sentences with which findings say what to do."""

DROP_BROKEN = "--drop-broken"
SALVAGE = "--salvage"
SUBSTITUTE = "--substitute"
FORK_ADVICE = (
    "If your fork of Accel-Sim accepts this, say so in tracefix.yaml, under `fork` or `ignore`"
)
DROP_BROKEN_TEXT = "`--drop-broken` takes the kernel off the list."
