"""Mirrors the journal to Weights & Biases: a run for each trial, and one for the verdict.

The journal stays the truth. W&B is spoken to from a thread, so a slow or broken one stops nothing.
"""

import os
import re
import sys
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

from tuner.results.journal import Event
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord

SECONDS_TO_FLUSH = {"interrupted": 3.0, "finished": 60.0}


class Mirror:
    def __init__(self, record: StudyRecord) -> None:
        self._record = record
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._runs: dict[str, Any] = {}
        self._offline: bool | None = None

    def follow(self, event: Event) -> None:
        """Once the record has the event."""
        record, kind = self._record, event["event"]
        if not record.study.get("wandb") or kind not in ("report", "ended", "confirmed"):
            return
        if kind == "confirmed":
            evidence = event["evidence"]
            about = self._about(record.trials[evidence["trial"]], "verdict", "verdict")
            self._send(partial(self._end, about, evidence | {"cost": record.cost()}))
            return
        trial = record.find(event["trial"])
        about = self._about(trial, str(trial.key), "search" if trial.of is None else "confirmation")
        if kind == "report":
            metrics = {name: value for name, value in trial.metrics.items() if value is not None}
            self._send(partial(self._log, about, metrics, trial.steps))
        else:
            self._send(partial(self._end, about, {"state": trial.state, "reason": trial.reason}))

    def close(self) -> None:
        if (thread := self._thread) is not None:
            self._thread = None
            self._work.put(None)
            thread.join(SECONDS_TO_FLUSH.get(self._record.state, SECONDS_TO_FLUSH["interrupted"]))

    def _about(self, trial: TrialRecord, key: str, job: str) -> dict[str, Any]:
        record, name = self._record, self._record.study["name"]
        wanted, config = record.study["wandb"], dict(trial.config)
        project = wanted.get("project") or os.getenv("WANDB_PROJECT") or name
        return {
            "project": re.sub(r"[/\\#?%:]", "-", project)[:128],
            "entity": wanted.get("entity"),
            "group": f"{name}-{record.id}",
            "job_type": job,
            "id": f"{record.id}-{key}",  # so that a resumed trial goes on in its run
            "name": key if job == "verdict" else f"trial {key}",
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

    def _log(self, about: dict[str, Any], metrics: dict[str, float], steps: int) -> None:
        self._run(about).log(metrics, step=steps, commit=True)

    def _end(self, about: dict[str, Any], summary: dict[str, Any]) -> None:
        self._run(about).summary.update(summary)
        self._runs.pop(about["id"]).finish(int(summary.get("state") in ("failed", "diverged")))

    def _run(self, about: dict[str, Any]) -> Any:
        if about["id"] not in self._runs:
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
            os.environ.setdefault("WANDB_SILENT", "true")
            import wandb

            # The machine that would be described and watched is the driver's, not the trial's.
            quiet = wandb.Settings(
                console="off",
                disable_git=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
                symlink=False,
            )
            way: dict[str, Any] = {"mode": "offline"} if self._is_offline() else {"resume": "allow"}
            self._runs[about["id"]] = wandb.init(
                **about, **way, settings=quiet, reinit="create_new"
            )
        return self._runs[about["id"]]

    def _is_offline(self) -> bool:
        import wandb

        if self._offline is None:
            asked = (
                self._record.study["wandb"].get("offline") or os.getenv("WANDB_MODE") == "offline"
            )
            self._offline = bool(asked) or not wandb.login(prompt=False, verify=False)
            if self._offline and not asked:
                runs = self._record.folder / "wandb"
                print(
                    f"W&B has no login, so its runs wait in {runs} for wandb sync.", file=sys.stderr
                )
        return self._offline
