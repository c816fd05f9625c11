"""Devices, and compiling a learner for them."""
