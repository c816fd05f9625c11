"""Retrains the best trials on fresh seeds, chooses the winner, and reports its score."""
