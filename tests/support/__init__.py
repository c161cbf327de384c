"""Trace builders and other helpers that the tests and the fuzzers share."""
