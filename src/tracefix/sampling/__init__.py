"""Choosing a sample of launches, and estimating a whole run from its simulation."""
