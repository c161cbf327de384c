"""Applying edits, and the transaction, backup and undo that every writing command shares."""
