"""What sets versions of an environment apart, as the same random actions on each show it."""

import math
from collections.abc import Sequence
from contextlib import closing
from statistics import fmean, variance

import numpy as np

from trainables.common.data import Array
from trainables.common.forked import Parent, forked
from trainables.common.isolation import isolated
from trainables.envs import make_envs
from trainables.envs.config import EnvConfig
from trainables.envs.state import global_random
from trainables.training.diagnostics.faults import BUILDING_SECONDS, EPISODE_SECONDS
from trainables.training.diagnostics.random_rollout import Play

MIN_EPISODES, MAX_EPISODES = 8, 100
MIN_STANDARD_ERRORS, MIN_SHARE = 6, 0.1  # of a gap between returns


@isolated
def rewards_differ(versions: Sequence[EnvConfig]) -> bool:
    """Whether the same play earns more in one than in another."""

    def compare(parent: Parent) -> None:
        first = _played(versions[0], parent, MAX_EPISODES)
        others = [_played(version, parent, MAX_EPISODES) for version in versions[1:]]
        for differ in (_rewards_differ, _returns_differ):
            if any(differ(first, other) for other in others):
                again = _played(versions[0], parent, MAX_EPISODES)
                parent.tell(not differ(first, again))  # or it was chance

    return any(forked(compare, BUILDING_SECONDS))


@isolated
def only_observations_differ(versions: Sequence[EnvConfig], by_degree: bool) -> bool:
    """Whether the task is the same in all, and the observations are not.

    What differs `by_degree`, such as noise, makes it harder, unless it only changes their units.
    """

    def compare(parent: Parent) -> None:
        first, *others = plays = [_played(version, parent) for version in versions]
        steps = min(len(play.trace) for play in plays)
        outcomes = {tuple(step[1:] for step in play.trace[1:steps]) for play in plays}
        rewards, ends = np.transpose(next(iter(outcomes)))
        telling = len(set(rewards)) > 1 or len(set(np.diff(np.flatnonzero(ends)))) > 1
        if len(outcomes) == 1 and telling and any(first.departure(o) is not None for o in others):
            parent.tell(not by_degree or all(_is_rescaled(first, o, steps) for o in others))

    return any(forked(compare, BUILDING_SECONDS))


def _played(version: EnvConfig, parent: Parent, episodes: int = 0) -> Play:
    parent.allow(BUILDING_SECONDS)
    global_random.set_states(global_random.GlobalRandom(0, "probe").states)
    with closing(make_envs(version.model_copy(update={"processes": None}), [0], 1, "probe")) as env:
        (play := Play()).begin(env)
        play.finish_episodes(math.inf, EPISODE_SECONDS, episodes)
    return play


def _rewards_differ(one: Play, other: Play) -> bool:
    """At a step up to which all else was the same."""
    at = one.departure(other)
    return at is not None and one.trace[at][::2] == other.trace[at][::2]


def _returns_differ(*plays: Play) -> bool:
    count = min(len(play.returns) for play in plays)
    if count < MIN_EPISODES:
        return False
    one, other = (play.returns[:count] for play in plays)
    error = math.sqrt((variance(one) + variance(other)) / count)
    return abs(fmean(one) - fmean(other)) > max(
        MIN_STANDARD_ERRORS * error, MIN_SHARE * abs(fmean(one))
    )


def _is_rescaled(one: Play, other: Play, steps: int) -> bool:
    def standardized(play: Play) -> Array:
        seen = np.array(play.vectors[:steps], float)
        return np.asarray((seen - seen.mean(0)) / np.maximum(seen.std(0), 1e-12))

    return bool(one.vectors) and np.allclose(standardized(one), standardized(other), atol=1e-3)
