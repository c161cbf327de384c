"""The flags that commands share, and `tracefix.yaml`."""
