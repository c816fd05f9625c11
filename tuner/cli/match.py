"""`eval --against`: two policies in one game, or on the same starts of a one-agent task."""

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from tuner.app.policies import policy_of, use_code_of
from tuner.app.studies import read_study
from tuner.cli import common, playing
from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.record import StudyRecord
from tuner.results.weights import find_trial

if TYPE_CHECKING:
    from trainables.envs.single import PlayableEnv
    from trainables.evaluation.playing import PlayedStep
    from trainables.policy import Policy


class Match:
    def __init__(self, own: StudyRecord, policy: "Policy", folder: Path, task: int | None) -> None:
        """A policy that played every agent is left with one side."""
        from trainables.envs.backends.multi_agent import MultiAgentEnv
        from trainables.evaluation.opponents import with_one_side

        self._policy, self._record = policy, read_study(folder, warn=common.print_error)
        self._rival = policy_of(self._record, find_trial(self._record, None), None, task, None)
        self._returns: list[float] = []
        if self._record.played:
            print(f"{folder}: {self._record.played}")
        use_code_of(own)
        with playing.opened(own, policy, render=False) as env:
            self._in_one_game = (
                isinstance(env, MultiAgentEnv) and len(env.base_env.possible_agents) > 1
            )
            if isinstance(env, MultiAgentEnv) and self._in_one_game:
                policy.config = with_one_side(policy.config, env)
        if not self._in_one_game:
            self._give_it_the_same_task()

    def _give_it_the_same_task(self) -> None:
        """It keeps its own wrappers and preprocessing, which it needs in order to see."""
        own, rival = self._policy.config, self._rival.config
        task, known = (one.eval_env or one.first_env for one in (own, rival))
        if task.id != known.id:
            folder = self._record.folder
            raise InputError(f"--against: {folder} plays {known.id}, and not {task.id}.")
        same = known.model_copy(update={"kwargs": task.kwargs, "schedules": task.schedules})
        self._rival.config = rival.model_copy(update={"eval_env": same, "eval": own.eval})

    def seat(self, env: "PlayableEnv") -> playing.Watcher:
        from trainables.envs.backends.multi_agent import MultiAgentEnv
        from trainables.evaluation.opponents import Opponent

        if not (self._in_one_game and isinstance(env, MultiAgentEnv)):
            return lambda *_: None
        try:
            rival = Opponent(self._rival, env)
        except ValueError as error:
            cause = getattr(error, "message", f"{error}. Name a policy of the other side.")
            raise InputError(f"--against {self._record.folder}: {cause}") from None

        def watch(played: "PlayedStep", episode: int) -> None:
            if played.episode_over:
                self._returns.append(rival.end_episode())

        return watch

    def outcome(self, own: list[float], epsilon: float) -> dict[str, Any]:
        """`wins`, `draws` and `losses` are those of the policy whose returns are `own`."""
        theirs, seed = self._returns, self._policy.config.seed
        if not self._in_one_game:
            print(f"Playing {self._record.folder} from the same starts.", flush=True)
            use_code_of(self._record)
            with playing.opened(self._record, self._rival, render=False) as env:
                played = playing.play(self._rival, env, len(own), epsilon, (), seed)
            theirs = played["episode_returns"]
        leads = [ours - other for ours, other in zip(own, theirs, strict=True)]
        return {
            "episode_returns": theirs,
            "eval_return": fmean(theirs),
            "wins": sum(lead > 0 for lead in leads),
            "draws": sum(lead == 0 for lead in leads),
            "losses": sum(lead < 0 for lead in leads),
        }

    def verdict(self, outcome: dict[str, Any]) -> str:
        return (
            f"Against {self._record.folder}, whose mean is {words.number(outcome['eval_return'])}: "
            f"{outcome['wins']} won, {outcome['draws']} drawn, {outcome['losses']} lost."
        )
