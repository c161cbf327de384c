"""Writing into a trace folder safely: the transaction, its journal and backups, and undo."""
