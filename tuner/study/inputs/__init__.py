"""The user's files that a study depends on: code, data and weights."""
