"""One adapter for each kind of environment: Gymnasium, Atari, vector, PettingZoo, callback."""
