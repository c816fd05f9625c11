"""Exports a trial for RL Zoo, and describes Stable-Baselines3 for the importers."""
