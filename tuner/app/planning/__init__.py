"""Estimates what a study will cost, for `plan`."""
