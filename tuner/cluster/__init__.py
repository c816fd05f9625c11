"""Starts or joins Ray, sizes trials, and launches Tune. All of `tuner` that imports Ray."""
