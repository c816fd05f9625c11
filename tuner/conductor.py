"""The central decisions of a search: what to try, what to stop, and when all is done.

Nothing here knows of Ray, which only carries the trials out.
"""

import time
from collections.abc import Callable
from typing import Any

from trainables.config import TrainingConfig
from tuner.results.record import UNDER_WAY, TrialRecord
from tuner.results.recorder import Recorder
from tuner.results.tensorboard import Boards
from tuner.search.proposals import Proposer
from tuner.study.plan import Plan
from tuner.study.study import Study, as_written

TIME_IS_UP = "the study's time limit was reached"
SECONDS_TO_WIND_DOWN = 5  # for trials to hand in their weights once the time is up


class Conductor:
    def __init__(
        self,
        study: Study,
        plan: Plan,
        recorder: Recorder,
        notify: Callable[[str], None],
        started: float,
    ) -> None:
        self.study, self.record = study, recorder.record
        self._plan, self._recorder, self._notify = plan, recorder, notify
        self._proposer = Proposer(study, plan.scheduler.rungs)
        self._boards = Boards()
        self._first_updates: dict[int, int] = {}  # of the trials under way
        self._trials = study.trials
        limit = study.settings.time_limit
        self._deadline = None if limit is None else started + limit

    @property
    def under_way(self) -> int:
        return len(self._first_updates)

    @property
    def wants_more(self) -> bool:
        return len(self.record.trials) < self._trials and not self._past_deadline()

    @property
    def overdue(self) -> bool:
        return self._past_deadline(SECONDS_TO_WIND_DOWN)

    def next_trial(self) -> dict[str, Any] | None:
        """The orders of a `trainables.tune.Worker` for one more trial, if there is one."""
        number = len(self.record.trials)
        proposal = self._proposer.propose(self.record.trials)
        if proposal is None:
            self._trials = number
            self._notify(f"The space holds no configuration beyond the {number} already tried.")
            return None
        choices = {"seed": self.study.trial_seed(number), "compile": self._plan.compile}
        config: TrainingConfig = proposal.config.model_copy(update=choices)
        searched = self.study.template.searched_values(config)
        self._recorder.add_trial(as_written(config), searched, proposal.origin, proposal.point)
        self._first_updates[number] = config.first_update
        return {
            "study": self.study.settings.name,
            "trial": number,
            "training": config.as_study(),
            "import_paths": [str(path) for path in self.study.import_paths],
            "deadline": self._deadline,
        }

    def started(self, number: int) -> None:
        self._recorder.start(self.record.trials[number])

    def receive(self, number: int, message: dict[str, Any]) -> bool:
        """Record a trial's message. Returns whether the trial goes on."""
        trial = self.record.trials[number]
        previous_steps = trial.steps
        self._recorder.report(trial, message)
        for notice in message.get("notices", ()):
            self._notify(notice)
        if "report" in message:
            self._boards.write(self._recorder.folder_of(trial), trial.steps, trial.metrics)
        if trial.state in UNDER_WAY and (reason := self._judge(trial, previous_steps)):
            self._recorder.end(trial, "pruned", reason)
        if trial.state not in UNDER_WAY:
            del self._first_updates[number]
        return trial.state in UNDER_WAY

    def lost(self, number: int, cause: str) -> None:
        if number in self._first_updates:
            end = {"state": "failed", "reason": "its worker process died", "traceback": cause}
            self.receive(number, {"end": end})

    def steps_left(self) -> float:
        """How many more steps the study can be expected to take."""
        scheduler = self._plan.scheduler
        left = (self._trials - len(self.record.trials)) * scheduler.expected_steps(0)
        for trial in (self.record.trials[number] for number in self._first_updates):
            pruneable = trial.origin != "baseline"
            left += (
                scheduler.expected_steps(trial.steps)
                if pruneable
                else scheduler.steps - trial.steps
            )
        return left

    def seconds_allowed(self) -> float | None:
        return None if self._deadline is None else max(0.0, self._deadline - time.time())

    def finish(self) -> None:
        for number in list(self._first_updates):
            self.receive(number, {"end": {"state": "pruned", "reason": TIME_IS_UP}})
        if self.record.best() is None:
            self.stop("failed", self._why_no_winner())
        else:
            self.stop("finished", TIME_IS_UP if self._past_deadline() else None)

    def stop(self, state: str, reason: str | None) -> None:
        self._recorder.stop(state, reason)

    def _judge(self, trial: TrialRecord, previous_steps: int) -> str | None:
        scheduler = self._plan.scheduler
        # A rung that comes before this trial has begun to learn says nothing about it.
        after = max(previous_steps, self._first_updates[trial.id])
        for rung in (rung for rung in scheduler.rungs if after < rung <= trial.steps):
            if reason := scheduler.judge(rung, trial.score, trial.origin == "baseline"):
                if all(other.score is None for other in self.record.trials):
                    self._notify(
                        f"No trial has a score by step {rung:,}, so pruning there is blind. "
                        "Raise scheduler.grace_steps, or lower n_envs."
                    )
                return reason
        return None

    def _past_deadline(self, margin: float = 0) -> bool:
        return self._deadline is not None and time.time() >= self._deadline + margin

    def _why_no_winner(self) -> str:
        trials = self.record.trials
        if trials and all(trial.state in ("failed", "diverged") for trial in trials):
            return f"every trial failed or diverged; trial 0: {trials[0].reason}"
        if self._past_deadline():
            return f"{TIME_IS_UP} before any trial had a score. Raise time_limit"
        if self.study.common.objective == "success_rate":
            return "no trial has a score. The environment must end episodes with info['is_success']"
        return "no trial that can win has finished an episode. Raise steps, or add a time limit"
