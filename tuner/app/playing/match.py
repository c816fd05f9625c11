"""`eval --against`: two policies in one game, or on the same starts of a single-agent task."""

from statistics import fmean
from typing import Any

from trainables.envs.backends.multi_agent import MultiAgentEnv
from trainables.envs.single import PlayableEnv
from trainables.evaluation.opponents import Opponent, with_one_team
from trainables.evaluation.playing import PlayedStep
from trainables.policy import Policy
from tuner.app.callbacks import OnText
from tuner.app.playing.episodes import Observer, open_env, play
from tuner.app.playing.loading import build_policy
from tuner.app.policies import PolicyChoice
from tuner.core.errors import InputError
from tuner.engine.stored_code import use_code_of
from tuner.results.record import StudyRecord


class Match:
    def __init__(
        self, record: StudyRecord, policy: Policy, against: StudyRecord, task: int | None
    ) -> None:
        """If `policy` controlled every agent, it is restricted to one side."""
        self._policy, self._against, self._returns = policy, against, list[float]()
        self._same_game = False
        _, self._opponent = build_policy(against, PolicyChoice(task=task))
        use_code_of(record)
        with open_env(record, policy) as env:
            if isinstance(env, MultiAgentEnv) and len(env.base_env.possible_agents) > 1:
                self._same_game, policy.config = True, with_one_team(policy.config, env)
        if not self._same_game:
            self._share_task()

    def _share_task(self) -> None:
        """The opponent keeps its own wrappers and preprocessing, which its network needs."""
        config, other = self._policy.config, self._opponent.config
        task, env = config.evaluated_env, other.evaluated_env
        if task.id != env.id:
            cause = f"{self._against.folder} plays {env.id}, and not {task.id}"
            raise InputError(f"--against: {cause}. Name a study of the same environment.")
        env = env.model_copy(update={"kwargs": task.kwargs, "schedules": task.schedules})
        self._opponent.config = other.model_copy(update={"eval_env": env, "eval": config.eval})

    def join(self, env: PlayableEnv) -> list[Observer]:
        """In a multi-agent game, gives the opponent the other side, and collects its returns."""
        if not (self._same_game and isinstance(env, MultiAgentEnv)):
            return []
        try:
            opponent = Opponent(self._opponent, env)
        except ValueError as error:
            cause = getattr(error, "message", f"{error}. Name a policy of the other side.")
            raise InputError(f"--against {self._against.folder}: {cause}") from None

        def observe(step: PlayedStep, _: int) -> None:
            if step.episode_over:
                self._returns.append(opponent.end_episode())

        return [observe]

    def finish(self, returns: list[float], progress: OnText) -> dict[str, Any]:
        """Compares `returns` with the opponent's, which plays now if the task is single-agent."""
        others, seed = self._returns, self._policy.config.seed
        if not self._same_game:
            progress(f"Playing {self._against.folder} from the same starts.")
            use_code_of(self._against)
            with open_env(self._against, self._opponent) as env:
                others = play(self._opponent, env, progress, seed=seed)["episode_returns"]
        leads = [own - other for own, other in zip(returns, others, strict=True)]
        wins, losses = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
        score = {"wins": wins, "draws": leads.count(0), "losses": losses}
        return {"episode_returns": others, "eval_return": fmean(others)} | score
