"""Imports a Weights & Biases sweep."""
