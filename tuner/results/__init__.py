"""The study folder: what is written to it, and what is read from it without Ray or PyTorch."""
