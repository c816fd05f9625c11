"""A model of each configuration's final score, in which neighbours share their evidence."""
