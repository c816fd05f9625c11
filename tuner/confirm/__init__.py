"""Retrains a search's leaders on fresh seeds, chooses the winner, and gives its figure."""
