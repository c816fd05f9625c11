"""Searches replayed on tables of real training runs, so that a whole study takes a second.

A table is a CSV file, gzipped or not, with a row for each evaluation: `run_id` (the configuration),
`seed`, `budget` (steps so far), `performance` (return), the configuration as `hp_config.*`, and
optionally `seconds` (so far). The format and the twelve usual tables are ARLBench's (Becktepe et
al., 2024; github.com/automl/arlbench, branch `experiments`, `results_combined/sobol/`; BSD
licence): 256 configurations of DQN, SAC or PPO, each on 10 seeds with 10 evaluations. They are not
part of this project. `record` writes such tables with our own learners.

A table becomes a task over a continuous space like this:

1. The table's lowest return stands in for every missing one.
2. A key that takes two values becomes a choice of 0 or 1. Every other key becomes the interval from
   0 to 1, where a configuration lies at its mid-rank, `(rank - 0.5) / count`, among those that set
   the key. Equal values get their mean rank, and an unset key lies at 0.5.
3. Distance is a weighted sum of squared differences. To weigh a key, cut its interval into five
   equal bins, take the share of the variance of the final mean returns that lies between the bins,
   and add 0.01.
4. The five configurations nearest to a point describe it. Each counts by how much nearer it is than
   the sixth. The point's truth is the weighted mean of their final mean returns.
5. A run is the weighted mean of their mean curves plus real noise: one seed's deviation from its
   configuration's mean curve. The point and the run's seed alone determine which, and a neighbour
   is as likely to supply it as it counts. Values are clipped to the table's range. Of ten values,
   the k-th appears after k tenths of the steps.
6. A winner's quality is its truth on a scale from 0, the median truth at the table's own
   configurations, to 1, the highest.
7. A budget is a number of full runs, for the search and the choice of its winner. Seeds that only
   give the winner's reported score are free, and there is no baseline.

A point's seconds come from steps 3 and 4 too, with the logarithm of the seconds as the return.
"""
