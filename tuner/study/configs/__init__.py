"""Builds training configurations from the points of a study's search space."""
