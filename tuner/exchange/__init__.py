"""Other tools' formats: W&B sweeps and RL Zoo entries in, RL Zoo entries and ONNX models out."""
