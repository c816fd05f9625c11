"""A trained policy as an ONNX model, and the proof that the two act alike."""
