"""Decides what to train, prune, retry and confirm. Imports no Ray."""
