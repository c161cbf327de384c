"""The formats: lists, headers, containers, statistics files and the compiled scanner."""
