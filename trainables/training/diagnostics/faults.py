"""Finds an environment's faults by playing it, one copy at a time. For a forked process only."""

import math
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from trainables import envs
from trainables.common.forked import Parent
from trainables.envs.backends.gym_envs import GymEnvs
from trainables.envs.base import Envs
from trainables.envs.config import EnvConfig
from trainables.envs.spaces.validation import ObservationError
from trainables.envs.state import global_random
from trainables.training.diagnostics import inspection
from trainables.training.diagnostics.copy_limits import DRIFT
from trainables.training.diagnostics.random_rollout import NotFinite, Play, generator_states

BUILDING_SECONDS = 20.0
PLAYING_SECONDS = 3.0  # after which a step or a reset is given up
MAX_SECONDS = 8.0  # no further copy is built that would take the whole beyond this
EPISODE_SECONDS, NEEDED_EPISODE_SECONDS = 0.4, 2.0
MIN_ENDLESS_STEPS = 20_000
MIN_COMPARED_STEPS = 20
LARGE_OBSERVATION = 2_000.0
UNBOUNDED_ACTION = 1e12

Kind = Literal["refusal", "raised", "warning", "note", "large", "unseeded", "fixed seed", "alike"]


class Finding(NamedTuple):
    kind: Kind
    text: str
    """Follows the environment's name."""


class Requirements(NamedTuple):
    """What a study asks of an environment."""

    episode_within: int = 0
    """The steps of one copy's training, where the score is made of its episodes."""
    success: bool = False
    hindsight: bool = False
    trained_on: bool = True


class Examination:
    def __init__(self, config: EnvConfig, needs: Requirements, parent: Parent) -> None:
        # Two round an image's values before they can be judged, and one hides its generators.
        left_out = dict.fromkeys(("grayscale", "frame_blend", "processes"))
        self._config = config.model_copy(update=left_out)
        self._needs, self._parent, self._began = needs, parent, time.monotonic()
        self._building_seconds = 0.0

    def run(self) -> None:
        _keep_generators()
        first, used = Play(), Play()
        try:
            with self._copy(0) as copy:
                start, counts = global_random.states(), _counts(copy)
                drawn = self._drawn(first, copy)
                self._judge(first, copy)
                self._parent.allow(PLAYING_SECONDS)
                with suppress(Exception):  # training never resets within an episode
                    if counts:
                        copy.load_state_dict(counts, first.start)
                    global_random.set_states(start)
                    used.begin(copy)
        except Exception as error:
            self._parent.allow(BUILDING_SECONDS)
            self._explain(error, first.steps)
            return
        if self._needs.success and first.returns and not first.tells_of_success:
            self._name_the_keys()
        if first.departure(used) is not None and not self._repeats(first, used):
            return
        if self._needs.trained_on and len(first.trace) > MIN_COMPARED_STEPS and self._has_time():
            self._try_another_seed(first, drawn)

    def _tell(self, kind: Kind, text: str) -> None:
        self._parent.tell(Finding(kind, text))

    def _has_time(self) -> bool:
        return time.monotonic() - self._began + self._building_seconds < MAX_SECONDS

    @contextmanager
    def _copy(self, seed: int) -> Iterator[Envs]:
        self._parent.allow(BUILDING_SECONDS)
        began = time.monotonic()
        global_random.set_states(global_random.GlobalRandom(seed, "probe").states)
        with closing(envs.make_envs(self._config, [seed], 1, "probe")) as copy:
            self._building_seconds = time.monotonic() - began
            self._parent.allow(PLAYING_SECONDS + self._building_seconds)
            yield copy

    def _drawn(self, play: Play, copy: Envs) -> set[bytes]:
        """Plays, and returns the states of the generators that the play has drawn from."""
        before = generator_states()
        play.begin(copy)
        return {state for _, state in generator_states() - before}

    def _judge(self, play: Play, copy: Envs) -> None:
        if not self._config.action_table and _is_unbounded(copy.action_space):
            self._tell(
                "refusal",
                f"has actions of {copy.action_space}, which are as good as unbounded. "
                "Give the Box the low and high between which useful actions lie.",
            )
        limits = inspection.time_limits(copy.first()) if isinstance(copy, GymEnvs) else []
        if limits and limits[0] > min(limits):
            self._tell(
                "warning",
                f"has a TimeLimit of {limits[0]:,} steps around one of {min(limits):,}, which "
                "ends its episodes first. Give gym.make the max_episode_steps that you mean.",
            )
        if not all(math.isfinite(reward) for _, reward, _ in play.trace):
            self._tell("warning", "gave a reward that is not finite. A trial that gets one fails.")
        if play.vectors and (size := np.abs(play.vectors).mean(0).max()) >= LARGE_OBSERVATION:
            self._tell("large", f"has observations of around {size:,.0f}")
        if self._needs.hindsight and _ignores_the_goal(copy, play):
            self._tell(
                "refusal",
                "cannot be trained with hindsight: its reward does not depend on desired_goal. "
                "Make compute_reward use the goal that it is given, or remove hindsight.",
            )
        self._wait_for_an_end(play, copy.horizon)

    def _wait_for_an_end(self, play: Play, horizon: int | None) -> None:
        within = self._needs.episode_within * (horizon is None)
        seconds = NEEDED_EPISODE_SECONDS if within or self._needs.success else EPISODE_SECONDS
        self._parent.allow(seconds + PLAYING_SECONDS)
        play.finish_episodes(max(within, MIN_ENDLESS_STEPS), seconds)
        if within and play.steps * 3 > MIN_ENDLESS_STEPS:  # only a busy machine kept it from more
            self._parent.allow(2 * seconds + PLAYING_SECONDS)
            play.finish_episodes(MIN_ENDLESS_STEPS, 2 * seconds)
        if play.returns or not (within or (self._needs.success and horizon is None)):
            return
        seen = f"has no time limit, and no episode ended in {play.steps:,} random steps."
        if play.steps < min(within or MIN_ENDLESS_STEPS, MIN_ENDLESS_STEPS):
            self._tell("note", seen)
            return
        self._tell(
            "warning",
            f"{seen} A trial in which none ends has no score. Add the wrapper TimeLimit, "
            "or set objective: eval_return with eval.max_steps.",
        )

    def _explain(self, error: Exception, steps: int) -> None:
        if isinstance(error, NotFinite):
            entry, value = error.args
            when = f"in step {steps:,}" if steps else "at its first reset"
            self._tell(
                "refusal",
                f"gave an observation that is not finite {when}: "
                f"{inspection.entry_name(self._config, entry)} "
                f"is {str(value).replace('nan', 'NaN')}. "
                "Give that entry a number, such as 0 where it has none yet.",
            )
        elif isinstance(error, ObservationError):
            self._tell("refusal", f"cannot be learned from: {error}")
        elif (size := inspection.reward_size(self._config)) > 1:
            self._tell(
                "refusal",
                f"gives a reward of {size} entries, and a reward must be one number. "
                "Add a wrapper that weighs them, such as a gymnasium.RewardWrapper.",
            )
        elif steps:
            self._tell(
                "warning",
                f"raised {described(error)} after {steps:,} random steps. "
                "A trial in which it does so fails.",
            )
        else:
            self._tell("raised", described(error))

    def _name_the_keys(self) -> None:
        self._parent.allow(BUILDING_SECONDS)
        keys = (
            inspection.info_keys(self._config, NEEDED_EPISODE_SECONDS) if self._has_time() else None
        )
        has = "" if keys is None else f" Its info has {', '.join(keys) or 'no keys'}."
        self._tell(
            "warning",
            f"ended its episodes without info['is_success'], which success_rate counts.{has} "
            "Unless it gives that on success, no trial has a score: add the key, or change "
            "the objective.",
        )

    def _repeats(self, first: Play, used: Play) -> bool:
        """Tells why a used copy played differently. False if no seed makes it repeat.

        One that takes the next day or level at each reset does so by design, and is let be.
        """
        for resets in (2, 1):
            if not self._has_time():
                return False
            with self._copy(0) as copy:
                start, fresh = global_random.states(), Play()
                if resets == 2:
                    copy.reset()
                    global_random.set_states(start)
                fresh.begin(copy)
            if first.departure(fresh) is None:
                break
        else:
            self._tell(
                "unseeded",
                "does not repeat: one seed gave two different episodes, so no training can be "
                "repeated exactly. Draw from self.np_random, after super().reset(seed=seed).",
            )
            return False
        at = first.departure(used) or 0
        slight = DRIFT if at > MIN_COMPARED_STEPS else 1e-5
        alike = np.allclose(first.trace[at], used.trace[at], slight, slight)
        apart = self._config.copies == "one_per_process"  # its global generators have moved on
        if resets == 2 and not (alike or apart):
            self._tell(
                "warning",
                "keeps something from one episode to the next: a used copy, reset with the same "
                f"seed, does not play as a fresh one does, from step {at:,} on. "
                "Unless that is meant, make reset set everything that step changes.",
            )
        return True

    def _try_another_seed(self, first: Play, drawn: set[bytes]) -> None:
        with self._copy(1) as copy:
            also_drawn = self._drawn(other := Play(), copy)
        if first.departure(other) is not None or len(other.trace) <= MIN_COMPARED_STEPS:
            return
        if drawn & also_drawn:
            self._tell(
                "fixed seed",
                "seeds its own generator with a constant, so different seeds give the same "
                "episodes. Draw from self.np_random, after super().reset(seed=seed).",
            )
        elif np.any(np.mod(first.vectors, 1)) and not self._config.sequential:
            # Whole numbers are a table's or a maze's, which is seldom meant to have chance.
            self._tell("alike", "gives the same episodes with different seeds.")


def described(error: Exception) -> str:
    last = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__}: {error} ({last.filename}:{last.lineno})"
    mend = ". Gymnasium's step returns observation, reward, terminated, truncated and info."
    return cause + mend * ("expected 5, got 4" in cause)


def _counts(copy: Envs) -> dict[str, Any] | None:
    """Teams and vector environments derive the seed of a reset from how far they have come."""
    if not copy.spaces.idles:
        return None
    copy.keep_history()
    return deepcopy(copy.state_dict())


def _keep_generators() -> None:
    """So that one which lives only within `reset` can be found afterwards."""
    make, kept = np.random.default_rng, []

    def keeping(seed: Any = None) -> np.random.Generator:
        kept.append(make(seed))
        return kept[-1]

    np.random.default_rng = keeping


def _is_unbounded(space: Any) -> bool:
    """People say "no limit" with the largest number of some type, or with 1e20."""
    if not isinstance(space, Box):
        return False
    bounds = np.abs([space.low, space.high], dtype=float)
    largest = np.isin(bounds, (np.finfo(space.dtype).max, 2**31 - 1, 2**31))
    return bool((largest | (bounds >= UNBOUNDED_ACTION)).any())


def _ignores_the_goal(copy: Envs, play: Play) -> bool:
    """Whether the goals that were achieved are judged alike against near and far ones."""
    if not (places := copy.spaces.goal):
        return False
    rules, seen = envs.goal_rules(copy), np.array(play.vectors)
    achieved, desired = (seen[:, at : at + places.size] for at in places[:2])

    def verdicts(goals: Any) -> Any:
        return rules.rewards(achieved, goals), rules.terminals(achieved, goals)

    reached, others = verdicts(achieved), (desired, achieved[::-1], np.roll(achieved, 1, 0))
    telling = any(not np.array_equal(achieved, goals) for goals in others)
    return telling and all(np.array_equal(reached, verdicts(goals)) for goals in others)
