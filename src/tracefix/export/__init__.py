"""The workflows of `select` and `convert`: writing kernels into another folder."""
