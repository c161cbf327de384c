"""The base class of rules, the registry, and one file for each built-in rule."""
