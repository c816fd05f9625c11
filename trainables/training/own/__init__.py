"""Runs a user's trainer in place of the built-in loop."""
