"""Check and repair Accel-Sim traces. The Python API is `tracefix.api`."""

__version__ = "1.1.0"
