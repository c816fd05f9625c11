"""Types and I/O that the rest of `trainables` shares."""
