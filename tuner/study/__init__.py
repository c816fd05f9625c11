"""Turns a study file into a validated `Study` and its `Plan`.

Start at `load.py`. It reads the file (`file/`), validates its keys (`schema/`), builds
configurations from its search space (`configs/`) and checks that they are worth training
(`checks/`). `reload.py` does the same from a journal, and `inputs/` finds the user's files.
"""
