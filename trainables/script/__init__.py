"""Runs a user's script as it is, and reads its scores.

Start at `run.py`. It starts a `Process`, passes its `Output` or its `EventFiles` to a `Curve`, and
so turns the script into the points that `worker/script_runner.py` reports.
"""
