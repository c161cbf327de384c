"""`process --follow`: grouping and checking kernels while the tracer is still running."""
