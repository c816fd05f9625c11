"""Runs a user's script as it is, and reads its scores.

Start at `run.py`. It starts a `Process`, passes what a `Reader` finds to a `Curve`, and so
turns the script into the points that `worker/script_runner.py` reports.
"""
