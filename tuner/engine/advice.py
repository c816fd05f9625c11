"""Warnings about a search that has ended. Each rests on evidence, and names its fix."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from trainables.common.settings import SettingError
from tuner.core import words
from tuner.core.key_paths import value_at
from tuner.engine import resuming
from tuner.results.ranking import by_progress
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.space import space
from tuner.space.distributions import parse_numeric
from tuner.space.widening import wider
from tuner.study.study import Study

NEAR = 0.05  # of a range, on its own scale
NEAR_IF_OUTERMOST = 0.15  # for a trial that no other went beyond
MAX_TRIALS_ADVISED = 10
MIN_MORE_TRIALS = 5
MIN_TO_CORRELATE = 4
MAX_P_VALUE = 0.05


def on_the_search(
    study: Study, rungs: Sequence[int], record: StudyRecord, cut_short: bool
) -> list[str]:
    warnings = list(_on_pruning(rungs, record))
    search = study.settings.search
    planned = (trials := study.trials or 10**6) > search.random_trials(trials)
    if planned and cut_short and not any(trial.origin == "modelled" for trial in record.trials):
        warnings.append(
            f"The search ended before {search.name.upper()} could model anything, so it was a "
            "random one. Raise time_limit, or lower steps."
        )
    return warnings


def on_bounds(
    study: Study, record: StudyRecord
) -> tuple[dict[str, list[str]], dict[str, list[list[str]]]]:
    """Warnings about ranges, and the settings of an `edit` that acts on each.

    Both are by trial, for each that confirmation might make the winner.
    """
    best = record.best_trials()[:MAX_TRIALS_ADVISED]
    found = {str(t.id): own for t in best if (own := list(_on_bounds(study, t, record)))}
    more = _more_budget(study, record) if found else []
    warnings = {trial: [text for text, _ in own] for trial, own in found.items()}
    return warnings, {trial: [[wide, *more] for _, wide in own] for trial, own in found.items()}


def _more_budget(study: Study, record: StudyRecord) -> list[str]:
    """Half as many trials again, or twice the steps. A whole grid grows by itself."""
    stored, done, settings = record.study, len(record.trials), []
    is_whole_grid = study.settings.search.exhaustive and done >= study.grid_size
    wanted = done + max(done // 2, MIN_MORE_TRIALS)
    if (stored["trials"] or wanted) < wanted and not is_whole_grid:
        settings.append(f"trials={wanted}")
    if steps := stored.get("step_budget"):
        doubled = stored | {"step_budget": 2 * steps}
        settings.append(f"step_budget={resuming.step_budget_to_grow(record, doubled, steps)}")
    return settings


def _legal_widening(
    study: Study, written: dict[str, Any], point: space.Point, each: space.Range, end: float
) -> str | None:
    """A setting for `edit`. None for a bound that is the key's own limit, as 1 is for n_steps."""
    template = study.template
    for wide in wider(written, end):
        with suppress(ValidationError, SettingError):
            beyond = parse_numeric(wide, each.path).value_at(end)
            template.configure(space.realise(template.tree, point, {each.label: beyond}))
            flow = json.dumps(wide).replace('"', "")
            return f"{each.label}={flow}"
    return None


def _on_bounds(study: Study, trial: TrialRecord, record: StudyRecord) -> Iterator[tuple[str, str]]:
    tree, point, trials = study.template.tree, trial.point, record.trials
    if not point or trial.origin == "baseline":
        return
    ranges = [
        one for one in space.walk(tree) if isinstance(one, space.Range) and one.label in point
    ]
    for each in ranges:
        unit, shape = point[each.label], each.distribution
        if not 0 <= unit <= 1:
            continue  # it was enqueued, or the range has been narrowed since
        end = float(unit > 0.5)
        others = [t.point[each.label] for t in trials if t.point and each.label in t.point]
        outermost = len(others) > 4 and abs(unit - end) <= min(abs(u - end) for u in others)
        near = abs(unit - end) <= (NEAR_IF_OUTERMOST if outermost else NEAR)
        if shape.beyond(end) is None or not (near or shape.value_at(unit) == shape.value_at(end)):
            continue
        if _p_value_of_trend(record, each.label, end) > MAX_P_VALUE / len(ranges):
            continue  # some key of any winner lies near a bound by luck
        if not (
            setting := _legal_widening(study, value_at(record.study, each.path), point, each, end)
        ):
            continue
        yield (
            f"The winner's {each.label.removeprefix('params.')}, "
            f"{words.setting(shape.value_at(unit))}, is at or near the bound "
            f"{words.setting(shape.value_at(end))} of its range, and trials did better towards "
            "it. Better values may lie beyond: widen the range.",
            setting,
        )


def _p_value_of_trend(record: StudyRecord, label: str, end: float) -> float:
    """Tests whether trials rank better towards this end of the key's range."""
    tried = [
        (-abs(trial.point[label] - end), by_progress(trial, record.objective))
        for trial in record.trials
        if trial.point and label in trial.point and _is_evidence(trial)
    ]
    places = {key: place for place, key in enumerate(sorted({key for _, key in tried}))}
    return _kendall([(near, places[key]) for near, key in tried], "greater")[1]


def _is_evidence(trial: TrialRecord) -> bool:
    """Divergence counts against a configuration. A failure may have another cause."""
    scored = trial.state != "failed" and trial.smoothed_score is not None
    return scored or trial.state == "diverged"


def _on_pruning(rungs: Sequence[int], record: StudyRecord) -> Iterator[str]:
    """Compares the first rung with the furthest point that enough trials reached."""
    if not any(trial.state == "pruned" for trial in record.trials) or not rungs:
        return
    for later in (record.study["steps"], *reversed(rungs[1:])):
        early, late = _places_at(record, rungs[0]), _places_at(record, later)
        known = [(early[trial], late[trial]) for trial in early if trial in late]
        if len(known) < MIN_TO_CORRELATE:
            continue
        tau, p_value = _kendall(known, "less")
        if p_value <= MAX_P_VALUE:
            yield (
                f"Early ranks do not predict final ones: scores at {rungs[0]:,} and {later:,} "
                f"steps have a rank correlation of {tau:.2f} over {len(known)} trials, so pruning "
                "may have stopped the best. Raise scheduler.grace_steps, or use scheduler: none."
            )
        return


def _places_at(record: StudyRecord, steps: int) -> dict[int, int]:
    """The rank of each trial with a score there, by constraints and score. Ties share one."""
    keys = {}
    for trial in record.trials:
        at, score = next((one for one in trial.curve if one[0] >= steps), (0, None))
        if score is not None:
            keys[trial.id] = -trial.violation_at(at), record.objective.key(score)
    places = {key: place for place, key in enumerate(sorted(set(keys.values())))}
    return {trial: places[key] for trial, key in keys.items()}


def _kendall(pairs: Sequence[tuple[float, float]], alternative: str) -> tuple[float, float]:
    """The rank correlation, and its one-sided p-value."""
    from scipy.stats import kendalltau

    sides = list(zip(*pairs, strict=True))
    if len(pairs) < MIN_TO_CORRELATE or any(len(set(side)) == 1 for side in sides):
        return 0.0, 1.0
    found = kendalltau(*sides, alternative=alternative)
    return float(found.statistic), float(found.pvalue)
