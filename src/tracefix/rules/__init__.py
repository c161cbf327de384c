"""The rule contract, our rules, and the engine that applies them."""
