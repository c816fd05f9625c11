"""Finds an environment's faults and costs before training, by random play."""
