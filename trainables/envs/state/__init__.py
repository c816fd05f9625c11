"""Saves and restores the state of environments, which Gymnasium has no API for."""
