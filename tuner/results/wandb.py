"""Mirrors the journal to Weights & Biases: a run for each trial, and one for the verdict.

All calls to W&B are made in a thread, so that a slow or broken server does not hold up the study.
"""

import os
import re
import sys
import threading
from collections.abc import Callable
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any

from tuner.results import events
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

SECONDS_TO_FLUSH = {"interrupted": 3.0, "finished": 60.0}


class Mirror:
    def __init__(self, record: StudyRecord) -> None:
        self._record = record
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._runs: dict[str, Any] = {}

    def follow(self, event: events.Event) -> None:
        """Mirrors an event that has been applied to the record."""
        record = self._record
        match event if record.study.get("wandb") else None:
            case events.Reported(run=key, steps=steps, metrics=metrics):
                known = {name: value for name, value in metrics.items() if value is not None}
                self._send(partial(self._log, self._run_options(record.find(key)), known, steps))
            case events.Ended(run=key, state=state, reason=reason):
                options = self._run_options(record.find(key))
                self._send(partial(self._end, options, {"state": state, "reason": reason}))
            case events.Confirmed(evidence):
                options = self._run_options(record.trials[evidence["trial"]], verdict=True)
                self._send(partial(self._end, options, evidence | {"cost": record.cost()}))

    def close(self) -> None:
        if (thread := self._thread) is not None:
            self._thread = None
            self._work.put(None)
            thread.join(SECONDS_TO_FLUSH.get(self._record.state, SECONDS_TO_FLUSH["interrupted"]))

    def _run_options(self, trial: TrialRecord, verdict: bool = False) -> dict[str, Any]:
        """The arguments of `wandb.init` for a trial's run, or for the study's verdict."""
        record, name = self._record, self._record.study["name"]
        wanted, config = record.study["wandb"], dict(trial.config)
        project = wanted.get("project") or os.getenv("WANDB_PROJECT") or name
        return {
            "project": re.sub(r"[/\\#?%:]", "-", project)[:128],
            "entity": wanted.get("entity"),
            "group": f"{name}-{record.id}",
            "job_type": "verdict" if verdict else trial.stage,
            "id": f"{record.id}-{'verdict' if verdict else trial.key}",  # the same after a resume
            "name": "verdict" if verdict else f"trial {trial.key}",
            "config": config | {"trial": trial.id if trial.of is None else trial.of},
            "dir": record.folder.resolve(),
        }

    def _send(self, work: Callable[[], None]) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, daemon=True)
            self._thread.start()
        self._work.put(work)

    def _serve(self) -> None:
        try:
            while work := self._work.get():
                work()
            while self._runs:
                self._runs.popitem()[1].finish()
        except Exception as error:
            print(f"Logging to W&B has stopped, and the study goes on: {error}", file=sys.stderr)
            while self._work.get():
                continue

    def _log(self, options: dict[str, Any], metrics: dict[str, float], steps: int) -> None:
        self._run(options).log(metrics, step=steps, commit=True)

    def _end(self, options: dict[str, Any], summary: dict[str, Any]) -> None:
        self._run(options).summary.update(summary)
        self._runs.pop(options["id"]).finish(int(summary.get("state") in ("failed", "diverged")))

    def _run(self, options: dict[str, Any]) -> Any:
        if options["id"] not in self._runs:
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
            os.environ.setdefault("WANDB_SILENT", "true")
            import wandb

            # System metadata and statistics would describe the driver's machine, not the trial's.
            quiet = wandb.Settings(
                console="off",
                disable_git=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
                symlink=False,
            )
            mode: Any = {"mode": "offline"} if self._is_offline else {"resume": "allow"}
            run = wandb.init(**options, **mode, settings=quiet, reinit="create_new")
            self._runs[options["id"]] = run
        return self._runs[options["id"]]

    @cached_property
    def _is_offline(self) -> bool:
        import wandb

        if self._record.study["wandb"].get("offline") or os.getenv("WANDB_MODE") == "offline":
            return True
        if offline := not wandb.login(prompt=False, verify=False):
            runs = self._record.folder / "wandb"
            print(f"W&B has no login. Upload {runs} later with wandb sync.", file=sys.stderr)
        return offline
