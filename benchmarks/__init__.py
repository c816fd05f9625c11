"""Measurements of rl-tuner, run from a checkout. They are not part of the wheel."""
