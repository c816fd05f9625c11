"""Figures for a paper. Each is drawn from the rows that are written beside it as CSV."""
