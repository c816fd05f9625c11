"""Builds and runs training loops."""
