"""The workflow of `diagnose`: finding the cause of a failed simulation."""
