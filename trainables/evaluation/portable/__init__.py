"""Exports a trained policy as an ONNX model, and verifies that the two act alike."""
