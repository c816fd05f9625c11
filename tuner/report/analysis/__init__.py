"""What is computed from a study's record, for every kind of report."""
