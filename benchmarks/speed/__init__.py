"""Training speed beside the first release, Stable-Baselines3, SBX and the hardware's floor.

    python -m benchmarks.speed [CASE | goals | table | general | all ...] [--device cuda]

Each contender runs in its own process, all on the same core. After a warm-up they take turns
at slices of the same number of steps and updates, so drift in the machine's speed affects all.
A search is timed as a whole `tuner run` command, on all the cores that this process may use.
"""
