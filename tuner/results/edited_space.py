"""Carries a study's trials into its edited space. It imports NumPy, so import it late."""

from collections.abc import Iterable

from tuner.core.key_paths import dotted, value_at
from tuner.results.trial_record import TrialRecord
from tuner.space.placing import Move
from tuner.space.plain import unescape


def move_trials(trials: Iterable[TrialRecord], move: Move) -> None:
    for trial in trials:
        config = unescape(trial.config)
        trial.point = move.of_trial(trial.point, config)
        if trial.origin == "baseline" and trial.point is None:
            trial.point = move.if_inside(config)
        for path in sorted(move.new_keys):
            trial.searched[dotted(path).removeprefix("params.")] = value_at(config, path)
