import numpy as np
import pytest

from building import ON_CPU, trained, training
from crowds import Hunt
from disturbing import disturbed, undisturbed
from stepping import env, opened
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env

WOLVES = {"id": "crowds:Hunt", "team": "wolf"}


def config(env, steps, **keys):
    params = {"net_arch": [8], "batch_size": 8, "learning_starts": 10}
    study = {"algorithm": "dqn", "env": env, "steps": steps, "params": params}
    return TrainingConfig.model_validate(study | {"eval": {"episodes": 1}} | ON_CPU | keys)


@pytest.mark.parametrize("replay", ["uniform", "proportional", "rank"])
def test_only_living_agents_are_learned_from(replay):
    params = {"replay": replay, "learning_starts": 99, "buffer_size": 50, "gamma": 0.5}
    run = trained("dqn", WOLVES, 40, params, seeds=2)
    _, batch = run.loop.replay.sample(2000, 0.0)
    wolf, time = batch.observation[..., 1], batch.observation[..., 2]
    drawn = set(zip(wolf.ravel(), time.ravel(), batch.discount.ravel(), strict=True))
    lives = {0: range(2), 1: range(4), 2: range(1, 6)}
    deaths = [(0, 1), (1, 3)]  # the third is only cut short
    assert drawn == {(w, t, 0.5 * ((w, t) not in deaths)) for w in lives for t in lives[w]}
    assert (batch.successor[..., 1:] == np.stack([wolf, time + 1], -1)).all()
    assert (batch.reward == (batch.action == batch.observation[..., 0])).all()


def test_the_others_act_at_random_unless_a_function_is_named():
    def earned(**keys):
        team = make_env(EnvConfig.model_validate(WOLVES | keys))
        team.reset(seed=3)
        while team.agents:
            team.step(dict.fromkeys(team.agents, 0))
        return team.returns["sheep_0"]

    assert earned() == earned() != earned(others="crowds:stubborn") == 18


def test_an_agent_may_respawn_within_skipped_frames_and_its_reward_counts():
    team = make_env(EnvConfig(id="crowds:Phoenix", frame_skip=2))
    team.reset(seed=0)
    total = 0
    while team.agents:
        team.step(dict.fromkeys(team.agents, 0))
        total += team.score()
    assert total == (6 + 5) / 2


def test_magent_resumes_exactly(tmp_path, ticking):
    game = env("magent2.environments.tiger_deer_v4:parallel_env", map_size=15, max_cycles=12)
    settings = config(game | {"team": "tiger"}, 20, seeds=2)
    assert disturbed(settings, tmp_path, ticks=17) == (undisturbed(settings), 0)


def test_an_episode_that_cannot_be_replayed_restarts(tmp_path, ticking, monkeypatch):
    seeds, reset = iter(range(999)), Hunt.reset
    monkeypatch.setattr(Hunt, "reset", lambda self, **_: reset(self, next(seeds)))
    (reports, _), restarted = disturbed(config(WOLVES, 40), tmp_path, ticks=23)
    assert (reports[-1][0], restarted > 0) == (40, True)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"id": "crowds:Hunt"}, "Name the team that learns (sheep, wolf)"),
        (WOLVES | {"team": "wolfs"}, "Did you mean 'wolf'?"),
        (WOLVES | {"others": "crowds:stuborn"}, "Did you mean 'stubborn'?"),
        ({"id": "CartPole-v1", "team": "wolf"}, "PettingZoo environments only"),
        ({"id": "magent2.environments.tiger_deer_v4:env"}, "Name its parallel_env"),
    ],
)
def test_a_team_that_cannot_play_is_refused(given, words):
    with pytest.raises(SettingError) as refusal:
        opened(given)
    assert words in refusal.value.message


def test_hindsight_is_refused():
    with pytest.raises(ValueError, match="many agents"):
        training("dqn", WOLVES, 10, {"hindsight": "future"})
