"""Turns the `env` section of a study into a wrapped environment."""
