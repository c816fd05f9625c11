"""Errors and warnings about a study whose keys are all valid."""
