"""Trains several runs as the rows of one model."""
