"""Training speed beside Stable-Baselines3, SBX and the floor that the hardware sets.

    python -m benchmarks.speed [CASE | table | general | all ...] [--device cuda]

Each contender runs in its own process, all on the same core. After a warm-up they take turns
at slices of the same number of steps and updates, so drift in the machine's speed affects all.
"""
