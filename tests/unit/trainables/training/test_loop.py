import pytest

from building import toy, trained, training


@pytest.mark.parametrize(("gradient_steps", "updates"), [(2, 2 * 7), (-1, 12 * 7)])
def test_train_freq_counts_vector_steps_and_the_rest_transitions(gradient_steps, updates):
    params = {"learning_starts": 36, "train_freq": 3, "gradient_steps": gradient_steps}
    run = trained("dqn", toy("Constant") | {"n_envs": 4}, 120, params)
    assert run.learner.updates == run.config.total_updates == updates  # at 48, 60, ... 120
    assert (run.steps, len(run.loop.episodes.returns[0])) == (120, 4 * 7)


@pytest.mark.parametrize(("gradient_steps", "updates"), [(-1, [0, 0, 10, 20]), (3, [0, 0, 3, 6])])
def test_updates_come_at_episode_ends(gradient_steps, updates):
    params = {"train_freq": [2, "episode"], "gradient_steps": gradient_steps, "learning_starts": 12}
    run, counts = training("td3", toy("Constant", length=5, continuous=True), 100, params), {}
    for _ in range(30):
        run.loop.step()
        counts[run.steps] = run.learner.updates
    assert [counts[steps] for steps in (10, 19, 29, 30)] == updates


@pytest.mark.parametrize(
    ("key", "values"),
    [
        (
            "replay",
            ["rank", "proportional", *({"name": "rank", k: 0.9} for k in ("alpha", "beta"))],
        ),
        ("hindsight", ["future", "final", "episode", {"k": 1}]),
    ],
)
def test_each_name_and_option_of_replay_reaches_the_training(key, values):
    runs = (trained("dqn", "toys:Bits", 40, {key: one, "learning_starts": 20}) for one in values)
    assert len({run.weights() for run in runs}) == len(values)


@pytest.mark.parametrize("name", ["proportional", "rank"])
def test_the_samplers_are_told_how_far_training_has_come(name):
    run = training("dqn", "toys:Bits", 40, {"replay": name, "learning_starts": 36})
    sampler, told = run.loop.replay.sampler, []
    draw = sampler.draw
    sampler.draw = lambda *arguments: told.append(arguments[-1]) or draw(*arguments)
    while not run.done:
        run.advance()
    assert told == [0.925, 0.95, 0.975, 1]


@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac"])
def test_the_learners_errors_become_priorities(algorithm):
    env = toy("Careless", continuous=algorithm != "dqn")
    run = trained(algorithm, env, 110, {"replay": {"name": "proportional", "alpha": 1}})
    assert run.loop.replay.sample(64, 1)[1].weight.min() < 0.5


def test_replay_is_no_larger_than_the_steps_can_fill():
    storage = training("dqn", "CartPole-v1", 100, {"buffer_size": 10**12}).loop.replay.storage
    assert storage.capacity == 100
