"""A differential tester, which compares `tracefix check` with a real simulator on damaged input.

`samples` cuts small trace folders from real kernels, and `mutants` damages them. `simulator` runs
a folder, `meaning` says whether the damage changed what the simulator read, and `verdicts` compares
both with `check`. `mutants.generate` needs no simulator, so other tools can use it alone.
"""
