"""Finds an environment's faults by random rollouts, with one copy open at a time.

It patches NumPy and reseeds the global generators, so it must run in a forked process.
"""

import gc
import math
import pickle
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from trainables.common.forked import set_timeout
from trainables.common.info import NotANumber
from trainables.common.masks import MaskError
from trainables.common.settings import suggest
from trainables.envs import goal_rules
from trainables.envs.backends.gym_envs import GymEnvs
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.validation import ObservationError
from trainables.envs.state import global_random
from trainables.envs.state.attributes import GENERATORS
from trainables.envs.wrappers.layers import time_limits
from trainables.training.diagnostics import inspection
from trainables.training.diagnostics.random_rollout import (
    BUILD_SECONDS,
    DRIFT,
    EPISODE_SECONDS,
    NotFinite,
    Rollout,
    open_copy,
)

STEP_SECONDS = 3.0  # a step or a reset that takes longer counts as hung
MAX_SECONDS = 8.0  # no further copy is built that would take the total beyond this
REQUIRED_EPISODE_SECONDS = 2.0  # how long to wait for an episode that the objective needs
MIN_ENDLESS_STEPS, MIN_COMPARED_STEPS = 20_000, 20
EPISODES_FOR_A_RARE_KEY = 200
LARGE_OBSERVATION, UNBOUNDED_ACTION = 2_000.0, 1e12
SEEDING_FIX = "Draw from self.np_random, after super().reset(seed=seed)."

Kind = Literal[
    "refusal", "raised", "metric", "warning", "note", "large", "unseeded", "fixed seed", "alike"
]


class Finding(NamedTuple):
    kind: Kind
    text: str
    """The rest of a sentence that begins with the environment's name."""


class Requirements(NamedTuple):
    """What a study needs from an environment."""

    episode_within: int = 0
    """How many steps each copy trains for, if the score needs training episodes to end."""
    success: bool = False
    hindsight: bool = False
    trained_on: bool = True
    info_keys: tuple[str, ...] = ()
    masks: bool = False


class FaultFinder:
    """Yields each `Finding` at once, so that a later hang or crash cannot lose it."""

    def __init__(self, config: EnvConfig, needs: Requirements) -> None:
        # The first two round pixels before they are validated, and processes hide generators.
        disabled = dict.fromkeys(("grayscale", "frame_blend", "processes"))
        self._config, self._needs = config.model_copy(update=disabled), needs
        self._started, self._build_seconds = time.monotonic(), 0.0

    def run(self) -> Iterator[Finding]:
        _keep_generators_alive()
        first, reused = Rollout(self._needs.masks), Rollout()
        try:
            with self._open(0) as envs:
                random_states, initial_state = global_random.states(), _initial_state(envs)
                envs.read_info(self._needs.info_keys)
                generators = _generators_used(first, envs)
                yield from self._check_first_steps(first, envs)
                yield from self._check_episodes_end(first, envs.horizon)
                missing = self._keys_never_given(first)
                set_timeout(STEP_SECONDS)
                with suppress(Exception):  # training never resets in mid-episode
                    if initial_state:
                        envs.load_state_dict(initial_state, first.first_observation)
                    global_random.set_states(random_states)
                    reused.start(envs)
        except Exception as error:
            yield from self._explain(error, first.steps)
            return
        if self._needs.success and first.returns and not first.reports_success:
            yield self._missing_success()
        if missing:
            yield from self._explain_missing(missing, first)
        differs = first.first_difference(reused) is not None
        if differs and not (yield from self._check_repeats(first, reused)):
            return
        if self._needs.trained_on and len(first.trace) > MIN_COMPARED_STEPS and self._has_time():
            yield from self._check_another_seed(first, generators)

    def _has_time(self) -> bool:
        return time.monotonic() - self._started + self._build_seconds < MAX_SECONDS

    @contextmanager
    def _open(self, seed: int) -> Iterator[Envs]:
        set_timeout(BUILD_SECONDS)
        started = time.monotonic()
        global_random.seed_globals(seed, "probe")
        with open_copy(self._config, seed) as envs:
            self._build_seconds = time.monotonic() - started
            set_timeout(STEP_SECONDS + self._build_seconds)
            yield envs

    def _check_first_steps(self, rollout: Rollout, envs: Envs) -> Iterator[Finding]:
        if not self._config.action_table and _is_unbounded(envs.action_space):
            yield Finding(
                "refusal",
                f"has actions of {envs.action_space}, which are as good as unbounded. "
                "Give the Box the low and high between which useful actions lie.",
            )
        limits = time_limits(envs.first()) if isinstance(envs, GymEnvs) else []
        if limits and limits[0] > min(limits):
            yield Finding(
                "warning",
                f"has a TimeLimit of {limits[0]:,} steps around one of {min(limits):,}, which "
                "ends its episodes first. Give gym.make the max_episode_steps that you mean.",
            )
        if not all(math.isfinite(step.reward) for step in rollout.trace):
            yield Finding("warning", "gave a reward that is not finite, which would fail a trial.")
        if rollout.vectors and (size := np.abs(rollout.vectors).mean(0).max()) >= LARGE_OBSERVATION:
            yield Finding("large", f"has observations of around {size:,.0f}")
        if self._needs.hindsight and _ignores_the_goal(envs, rollout):
            yield Finding(
                "refusal",
                "cannot be trained with hindsight: its reward does not depend on desired_goal. "
                "Make compute_reward use the goal that it is given, or remove hindsight.",
            )

    def _check_episodes_end(self, rollout: Rollout, horizon: int | None) -> Iterator[Finding]:
        within = self._needs.episode_within if horizon is None else 0
        seconds = REQUIRED_EPISODE_SECONDS if within or self._needs.success else EPISODE_SECONDS
        set_timeout(seconds + STEP_SECONDS)
        rollout.finish(max(within, MIN_ENDLESS_STEPS), seconds)
        if within and rollout.steps * 3 > MIN_ENDLESS_STEPS:  # the machine may only be busy
            set_timeout(2 * seconds + STEP_SECONDS)
            rollout.finish(MIN_ENDLESS_STEPS, 2 * seconds)
        if rollout.returns or not (within or (self._needs.success and horizon is None)):
            return
        fact = f"has no time limit, and no episode ended in {rollout.steps:,} random steps."
        if rollout.steps < min(within or MIN_ENDLESS_STEPS, MIN_ENDLESS_STEPS):
            yield Finding("note", fact)
        else:
            yield Finding(
                "warning",
                f"{fact} A trial in which none ends has no score. Add the wrapper TimeLimit, "
                "or set objective: eval_return with eval.max_steps.",
            )

    def _keys_never_given(self, rollout: Rollout) -> list[str]:
        """Plays on while some are missing, as a key may come only with an event."""
        keys, deadline = self._needs.info_keys, time.monotonic() + REQUIRED_EPISODE_SECONDS
        set_timeout(REQUIRED_EPISODE_SECONDS + STEP_SECONDS)
        for episodes in range(1, EPISODES_FOR_A_RARE_KEY):
            if len(rollout.info_columns) < len(keys):
                rollout.finish(MIN_ENDLESS_STEPS, deadline - time.monotonic(), episodes)
        return [key for at, key in enumerate(keys) if at not in rollout.info_columns]

    def _explain_missing(self, missing: list[str], rollout: Rollout) -> Iterator[Finding]:
        """While no episode has ended, the key may be one that only the last step gives."""
        set_timeout(BUILD_SECONDS)
        given = inspection.info_keys(self._config, REQUIRED_EPISODE_SECONDS)
        for key in missing:
            fact = f"gave no info[{key!r}] in {rollout.steps:,} random steps"
            fix = suggest(key, given) if given else "Add it to the info that step returns."
            if rollout.returns:
                rare = "A key that comes only with a rare event needs a value otherwise, such as 0."
                yield Finding("metric", f"{fact}. {fix} {rare}")
            else:
                yield Finding("warning", f"{fact}, in which no episode ended. {fix}")

    def _explain(self, error: Exception, steps: int) -> Iterator[Finding]:
        set_timeout(BUILD_SECONDS)
        if isinstance(error, NotFinite):
            entry, value = inspection.entry_name(self._config, error.args[0]), str(error.args[1])
            when = f"in step {steps:,}" if steps else "at its first reset"
            yield Finding(
                "refusal",
                f"gave an observation that is not finite {when}: {entry} is "
                f"{value.replace('nan', 'NaN')}. Give that entry a number, such as 0.",
            )
        elif isinstance(error, NotANumber):
            yield Finding("metric", f"cannot be measured: {error}. Give one there.")
        elif isinstance(error, MaskError):
            when = f"in step {steps:,}" if steps else "at its first reset"
            fix = "Correct that, or set env.action_mask: false."
            yield Finding("refusal", f"gave no usable action mask {when}: {error}. {fix}")
        elif isinstance(error, ObservationError):
            yield Finding("refusal", f"cannot be learned from: {error}")
        elif (size := inspection.reward_size(self._config)) > 1:
            yield Finding(
                "refusal",
                f"gives a reward of {size} entries, and a reward must be one number. "
                "Add a wrapper that weighs them, such as a gymnasium.RewardWrapper.",
            )
        elif steps:
            fact = f"raised {inspection.describe_error(error)} after {steps:,} random steps"
            yield Finding("warning", f"{fact}, which would fail a trial.")
        else:
            yield Finding("raised", inspection.describe_error(error))

    def _missing_success(self) -> Finding:
        set_timeout(BUILD_SECONDS)
        keys = None
        if self._has_time():
            keys = inspection.info_keys(self._config, REQUIRED_EPISODE_SECONDS)
        has = "" if keys is None else f" Its info has {', '.join(keys) or 'no keys'}."
        return Finding(
            "warning",
            f"ended its episodes without info['is_success'], which success_rate counts.{has} "
            "Unless it gives that on success, no trial has a score: add the key, or change "
            "the objective.",
        )

    def _check_repeats(self, first: Rollout, reused: Rollout) -> Generator[Finding, None, bool]:
        """Finds why a used copy played its seed differently. Returns whether fresh copies repeat.

        A copy that also differs after one extra reset takes a new day or level by design.
        """
        for extra_reset in (True, False):
            if not self._has_time():
                return False
            with self._open(0) as envs:
                random_states = global_random.states()
                if extra_reset:
                    envs.reset()
                    global_random.set_states(random_states)
                if first.first_difference(Rollout().start(envs)) is None:
                    break
        else:
            fact = "does not repeat: one seed gave two different episodes"
            yield Finding("unseeded", f"{fact}, so no training can be repeated. {SEEDING_FIX}")
            return False
        step = first.first_difference(reused) or 0
        tolerance = DRIFT if step > MIN_COMPARED_STEPS else 1e-5
        close = np.allclose(first.trace[step], reused.trace[step], tolerance, tolerance)
        remote = self._config.copies == "one_per_process"  # its global generators have moved on
        if extra_reset and not (close or remote):
            yield Finding(
                "warning",
                "keeps something from one episode to the next: a used copy, reset with the same "
                f"seed, does not play as a fresh one does, from step {step:,} on. "
                "Unless that is meant, make reset set everything that step changes.",
            )
        return True

    def _check_another_seed(self, first: Rollout, generators: set[bytes]) -> Iterator[Finding]:
        with self._open(1) as envs:
            other_generators = _generators_used(other := Rollout(), envs)
        if first.first_difference(other) is not None or len(other.trace) <= MIN_COMPARED_STEPS:
            return
        if generators & other_generators:
            fact = "seeds its generator with a constant, so different seeds give the same episodes"
            yield Finding("fixed seed", f"{fact}. {SEEDING_FIX}")
        elif np.any(np.mod(first.vectors, 1)) and not self._config.sequential:
            # Whole numbers suggest a table or a maze, which is seldom meant to be random.
            yield Finding("alike", "gives the same episodes with different seeds.")


def _initial_state(envs: Envs) -> dict[str, Any] | None:
    """Multi-agent and vector backends seed each reset from a counter, which must be rewound."""
    if not envs.spaces.idles:
        return None
    envs.keep_history()
    return deepcopy(envs.state_dict())


def _keep_generators_alive() -> None:
    """Patches `default_rng`, so that a generator that is local to `reset` can be found later."""
    make, kept = np.random.default_rng, []

    def default_rng(seed: Any = None) -> np.random.Generator:
        kept.append(make(seed))
        return kept[-1]

    np.random.default_rng = default_rng


def _generators_used(rollout: Rollout, envs: Envs) -> set[bytes]:
    """Starts `rollout`, and returns the final states of the generators that it drew from."""

    def states() -> set[tuple[int, bytes]]:  # `gc` lists only objects made since the fork
        generators = (item for item in gc.get_objects() if type(item) in GENERATORS)
        found = {(id(generator), pickle.dumps(generator)) for generator in generators}
        return found | {(0, pickle.dumps(state)) for state in global_random.states()}

    before = states()
    rollout.start(envs)
    return {state for _, state in states() - before}


def _is_unbounded(space: Any) -> bool:
    """People write "no limit" as the largest number of some type, or as 1e20."""
    if not isinstance(space, Box):
        return False
    bounds = np.abs([space.low, space.high], dtype=float)
    largest = np.isin(bounds, (np.finfo(space.dtype).max, 2**31 - 1, 2**31))
    return bool((largest | (bounds >= UNBOUNDED_ACTION)).any())


def _ignores_the_goal(envs: Envs, rollout: Rollout) -> bool:
    """Whether the achieved goals get the same rewards and ends, whichever goal was desired."""
    if not (goal := envs.spaces.goal):
        return False
    rules, vectors = goal_rules(envs), np.array(rollout.vectors)
    achieved, desired = (vectors[:, start : start + goal.size] for start in goal[:2])

    def outcomes(goals: Any) -> Any:
        return rules.rewards(achieved, goals), rules.terminals(achieved, goals)

    reached, others = outcomes(achieved), (desired, achieved[::-1], np.roll(achieved, 1, 0))
    informative = any(not np.array_equal(achieved, goals) for goals in others)
    return informative and all(np.array_equal(reached, outcomes(goals)) for goals in others)
