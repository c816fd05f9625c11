"""Finds which of the winner's changes from the baseline earn its lead."""
