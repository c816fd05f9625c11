"""A small made-up table of training runs, in the format of `benchmarks.landscapes`."""

import numpy as np
import pandas


def write_table(path, configs=40, seeds=3):
    """Returns rise with `rate`, and a little with `switch`. `rare` is mostly unset."""
    generator, rows = np.random.default_rng(0), []
    for run in range(configs):
        rate, switch = generator.random(), bool(run % 2)
        config = {"rate": 10 ** (-5 * (1 - rate)), "switch": switch, "batch_size": 16 << run % 3}
        config["rare"] = generator.random() if run % 4 == 0 else None
        for seed in range(seeds):
            for tenth in range(1, 11):
                score = tenth * (10 * rate + switch) + generator.normal(0, 8)
                row = {"run_id": run, "seed": seed, "budget": 100 * tenth, "performance": score}
                rows.append(row | {f"hp_config.{key}": value for key, value in config.items()})
    pandas.DataFrame(rows).sample(frac=1, random_state=0).to_csv(path, index=False)
    return path
