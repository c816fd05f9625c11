"""Imports an entry of an RL Zoo hyperparameter file."""
