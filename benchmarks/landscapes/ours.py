"""A whole study on a table, through the product's own searcher, scheduler and confirmation."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.landscapes.executor import STARTED, ReplayExecutor
from benchmarks.landscapes.problem import Answer, Problem
from benchmarks.landscapes.recorder import MemoryRecorder
from benchmarks.landscapes.trainer import Echo, TableTrainer
from tuner import run_study
from tuner.engine.checkpoints import CheckpointManager
from tuner.engine.controller import StudyController
from tuner.engine.stages import Stages
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.study.file.document import Document, overridden
from tuner.study.load import study_of
from tuner.study.plan import plan_search

STEPS_PER_EVALUATION = 1000  # for every table, as only shares of a run matter


@dataclass(frozen=True)
class Ours:
    sets: Sequence[str] = ()
    """As for `tuner run --set`."""
    training_return: bool = False
    """Whether to keep the default objective, in place of `eval_return`."""
    workers: int = 1
    real: bool = False
    """Whether to use `run_study`, with its runner and files, in place of the replay."""

    def __call__(self, problem: Problem) -> Answer:
        with tempfile.TemporaryDirectory(prefix="landscape-") as scratch:
            record = self.study(problem, Path(scratch))
        if (best := record.best()) is None:
            raise RuntimeError(f"the study has no winner: {record.reason}")
        choosing = [run for run in record.confirmation_runs if run.origin != "publishing"]
        searched = record.cost()["search_steps"] / record.study["steps"]
        chose = sum(run.steps * run.models for run in choosing) / record.study["steps"]
        spent = searched + chose
        details = {"steps": spent, "chose": chose, "confirmed": bool(record.confirmed)}
        if problem.timed:
            spent = problem.runs * record.seconds / record.study["time_limit"]
        elif record.study.get("step_budget") and spent > problem.runs + 1:
            raise RuntimeError(f"the study spent {spent:g} full runs of a budget of {problem.runs}")
        return Answer(best.searched, len(record.trials), spent, details)

    def study(self, problem: Problem, folder: Path) -> StudyRecord:
        document = overridden(folder / "study.yaml", self._settings(problem), self.sets)
        if not self.real:
            return _replayed(problem, document, self.workers)
        document.path.write_text(json.dumps(document.data))
        run_study(document.path, out=folder / "out", local=True, quiet=True)
        return read_record(folder / "out")

    def _settings(self, problem: Problem) -> dict[str, Any]:
        landscape = problem.landscape
        steps = STEPS_PER_EVALUATION * landscape.evaluations
        space = {
            key: {"choice" if key in landscape.switches else "uniform": [0, 1]}
            for key in landscape.keys
        }
        settings: dict[str, Any] = {
            "algorithm": f"{TableTrainer.__module__}:{TableTrainer.__name__}",
            "env": f"{Echo.__module__}:{Echo.__name__}",
            "steps": steps,
            "seed": problem.seed,
            "baseline": False,
            "eval": {"episodes": 1},
            "params": {"table": str(problem.table.resolve()), **space},
        }
        if not self.training_return:
            settings["objective"], settings["eval"]["every"] = "eval_return", STEPS_PER_EVALUATION
        if problem.timed:
            settings["time_limit"] = problem.runs * landscape.mean_seconds / self.workers
        elif not any(one.startswith("trials=") for one in self.sets):
            settings["step_budget"] = problem.runs * steps
        return settings


def _replayed(problem: Problem, document: Document, workers: int) -> StudyRecord:
    """The study's folder stays empty."""
    study = study_of(document, [])
    plan = plan_search(study)
    executor = ReplayExecutor(problem.landscape, study.common, workers)
    with (
        patch("time.time", executor.time),
        patch("tuner.results.tensorboard.TensorBoardWriter", _nothing),
        patch.object(CheckpointManager, "drop", _nothing),
    ):
        resolved = study.resolved() | {"compile": plan.compile}
        recorder = MemoryRecorder(document.folder, resolved, earlier=study.earlier.found)
        stages = Stages.of_study(study, plan, recorder, _nothing, STARTED, workers)
        controller = StudyController(recorder, stages, _nothing)
        executor.run(controller)
        controller.finish()
    return recorder.record


def _nothing(*_arguments: object) -> None:
    pass
