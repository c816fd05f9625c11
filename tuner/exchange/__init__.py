"""Imports W&B sweeps and RL Zoo entries, and exports RL Zoo entries and ONNX models."""
