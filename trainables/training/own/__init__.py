"""Runs a user's whole trainer in place of the built-in loop."""
