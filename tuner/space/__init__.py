"""Search spaces and their distributions."""
