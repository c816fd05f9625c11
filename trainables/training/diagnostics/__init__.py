"""Finds an environment's faults, limits and costs before training, by taking random actions."""
