"""Gives runs that can share a model to one worker."""
