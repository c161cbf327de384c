"""The rules that find damage in a kernel file."""
