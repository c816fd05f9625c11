"""The curves of one run: each metric, for each seed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tuner.report.analysis.outcome import Outcome
from tuner.report.analysis.stages import rungs_of
from tuner.report.page.chart_data import drawn_curve
from tuner.results.events import Reported
from tuner.results.reader import seed_rows
from tuner.results.trial_record import TrialRecord

BESTS = ("best_last_10_average_returns", "best_last_100_average_returns")  # other charts show them


def trial_data(outcome: Outcome, run: TrialRecord, reports: Sequence[Reported]) -> dict[str, Any]:
    curves: dict[str, dict[int | None, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for report in reports:
        own = {"score", *(report.seed_metrics() or [report.metrics])[0]}
        rows = seed_rows(report, run.seeds, outcome.objective)
        values = {  # a loss is of all seeds together, and gets one curve
            (name, seed if name in own or len(run.seeds) == 1 else None): value
            for seed, metrics in rows
            for name, value in metrics.items()
        }
        for (name, seed), value in values.items():
            if value is not None and name != outcome.objective:  # which is the score
                curves[name][seed].append((report.steps, value))
    others = {"best trial": outcome.winner, "baseline": outcome.baseline_trial}
    return {
        "objective": outcome.objective_in_words,
        "steps": run.config["steps"],
        "rungs": rungs_of(outcome.record) if run.of is None else [],
        "seeds": run.seeds,
        "mean": drawn_curve(run.curve) if len(curves.get("score", ())) > 1 else None,
        "others": [
            {"name": f"{name} (trial {one.id})", "baseline": name == "baseline"}
            | {"curve": drawn_curve(one.curve)}
            for name, one in others.items()
            if one and one.key != run.key and not (outcome.baseline_won and name != "baseline")
        ],
        "metrics": {
            name: [[seed, *drawn_curve(points)] for seed, points in by_seed.items()]
            for name, by_seed in curves.items()
            if name == "score" or (len(max(by_seed.values(), key=len)) > 1 and name not in BESTS)
        },
    }
