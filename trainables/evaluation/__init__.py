"""Plays, scores and exports a trained policy."""
