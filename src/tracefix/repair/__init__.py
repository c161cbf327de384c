"""The workflows of `repair` and `process`: grouping, fixing and listing kernels."""
