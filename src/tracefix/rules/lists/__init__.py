"""The rules on a kernel list, and on whether the folder agrees with it."""
