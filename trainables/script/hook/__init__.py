"""A folder for a script's PYTHONPATH. `trainables/script/used_files.py` says why."""
