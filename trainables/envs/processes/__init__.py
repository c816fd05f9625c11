"""Runs environments in worker processes."""
