"""Errors, formatting and statistics that every layer shares."""
