"""Starts a driver on another machine."""
