"""What the converters share: reading and writing files, and the study being built."""
