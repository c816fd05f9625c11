"""Converts from W&B sweeps and RL Zoo entries, and to RL Zoo entries and ONNX models."""
