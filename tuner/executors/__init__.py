"""Executors run the jobs that a controller gives them."""
