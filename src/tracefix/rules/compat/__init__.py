"""The rules on valid traces that some release or configuration cannot run."""
