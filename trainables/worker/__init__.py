"""Runs a job and reports on it with messages."""
