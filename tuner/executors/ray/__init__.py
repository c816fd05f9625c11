"""Runs jobs on Ray Tune. No other part of `tuner` imports Ray."""
