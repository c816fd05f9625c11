"""The JSON documents of `status`, `list`, `run`, `show` and `train`."""

from typing import Any

from tuner.results import feasibility, files, migrations
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord


def status_document(record: StudyRecord) -> dict[str, Any]:
    return {
        "name": record.study["name"],
        "folder": str(record.folder),
        "state": record.state,
        "reason": record.reason,
        "objective": record.objective.metric,
        "mode": record.objective.mode,
        "constraints": record.study.get("constraints") or {},
        "seconds": record.seconds,
        "trials": [_summary(trial) for trial in record.trials],
        "best": _best(record),
        "confirmation_runs": [_confirmation_run(run) for run in record.confirmation_runs],
        "cost": record.cost(),
        "warnings": record.warnings,
        "requests": record.requests,
        "ablation": record.ablation,
    }


def listed_document(record: StudyRecord) -> dict[str, Any]:
    return {
        "folder": str(record.folder),
        "name": record.study["name"],
        "state": record.state,
        "reason": record.reason,
        "best": _best(record),
        "trials": len(record.trials),
        "updated": record.updated,
    }


def trial_document(record: StudyRecord, trial: TrialRecord) -> dict[str, Any]:
    folder = record.folder_of(trial)
    returns = [[]] * len(trial.seeds) if record.address else files.read_returns(folder, trial.seeds)
    weights = folder / files.WEIGHTS
    return _summary(trial) | {
        "config": trial.config,
        "devices": trial.devices,
        "traceback": trial.traceback,
        "checkpoint_steps": trial.saved_steps if trial.checkpoints else None,
        "restorations": trial.restorations,
        "curve": trial.curve,
        "runs": [
            {"seed": seed, "episode_returns": values}
            for seed, values in zip(trial.seeds, returns, strict=True)
        ],
        "weights": str(weights) if weights.exists() and not record.address else None,
    }


def training_document(record: StudyRecord) -> dict[str, Any]:
    (entry,) = record.trials
    runs = trial_document(record, entry)["runs"]
    final = entry.metrics if record.state == "finished" else {}
    metrics = entry.runs or migrations.final_seed_metrics(len(runs), final)
    return {
        "state": entry.state,
        "steps": entry.steps,
        "seconds": entry.seconds,
        "score": entry.score,
        "compiled": entry.config["compile"],
        "folder": str(record.folder),
        "runs": [run | values for run, values in zip(runs, metrics, strict=True)],
    }


def _best(record: StudyRecord) -> dict[str, Any] | None:
    if (best := record.best()) is None:
        return None
    return {
        "trial": best.id,
        "params": best.config["params"] | best.searched,
        "score": best.score,
        "provisional": best.state != "completed",
        "confirmed": record.confirmed,
    } | ({"feasible": feasibility.winner_is_feasible(record)} if record.objective.bounds else {})


def _summary(trial: TrialRecord) -> dict[str, Any]:
    return {
        "id": trial.key,
        "state": trial.state,
        "steps": trial.steps,
        "score": trial.score,
        "seeds": trial.seeds,
        "params": trial.config["params"] | trial.searched,
        "searched": trial.searched,
        "origin": trial.origin,
        "reason": trial.reason,
        "seconds": trial.seconds,
        "compile_seconds": trial.compile_seconds,
        "metrics": trial.metrics,
    } | ({"feasible": trial.feasible} if trial.objective.bounds else {})


def _confirmation_run(run: TrialRecord) -> dict[str, Any]:
    shown = {
        key: value for key, value in _summary(run).items() if key not in ("params", "searched")
    }
    return shown | {"trial": run.of}
