"""No version of an environment wins for being the easiest, or loses for looking different."""

import json

import pytest

from shortcuts import shortcuts  # noqa: F401
from tuner.core.errors import InputError
from tuner.study.load import load_study
from tuner.study.plan import plan_search

PRIZE, ROOMS = "prize: {uniform: [1, 9]}", "rooms: {int: [2, 4]}"
NAMED = "objective: area_under_curve"
WIDE = """
algorithm: dqn
steps: 120
eval: {every: 120, episodes: 1}
compile: false
params: {learning_starts: 20, net_arch: [4], target_update_interval: 20}
env:
  id: flawed:Wide
  copies: many
  kwargs: {prize: {uniform: [5, 9]}}
"""


@pytest.fixture
def load_text(write):
    return lambda text, *sets, **keys: load_study(str(write(text)), sets, **keys)


def drawn(study, count=12):
    return [probed.config for probed in study.template.sample(count, 0)]


def warnings(study):
    return "\n".join(plan_search(study).warnings)


@pytest.fixture
def load(write):
    def load(options, more="", form="{}", **keys):
        env = form.format(f"{{id: 'habits:Options', copies: many, kwargs: {{{options}}}}}")
        return load_study(str(write(f"algorithm: dqn\nsteps: 500\nenv: {env}\n{more}")), **keys)

    return load


@pytest.mark.parametrize(
    ("options", "more", "form", "fix"),
    [
        (PRIZE, NAMED, "{}", "objective: eval_return"),
        (PRIZE, f"{NAMED}\neval_env: 'habits:Options'", "{}", "objective: eval_return"),
        (PRIZE, "", "[{}, CartPole-v1]", "that task alone"),
        (ROOMS, "", "{}", "Give it one value"),
        (f"{PRIZE}, {ROOMS}", "", "{}", "same_as: env.kwargs.rooms"),
    ],
)
def test_options_that_change_rewards_are_refused_without_a_shared_version(
    load, options, more, form, fix
):
    with pytest.raises(InputError, match=f"easiest version would win.*{fix}"):
        load(options, more, form)


def test_options_that_keep_rewards_or_that_eval_env_follows_are_accepted(load):
    assert load("padding: {int: [0, 3]}, noise: {uniform: [0, 1]}", NAMED).common.eval_env is None
    assert load(
        ROOMS, "eval_env: {id: 'habits:Options', kwargs: {rooms: {same_as: env.kwargs.rooms}}}"
    )
    assert load(PRIZE, NAMED, stored={})


def test_options_that_only_change_observations_follow_the_trial(load):
    options = "units: {uniform: [2, 9]}, view: {choice: [plain, waves]}, noise: {choice: [0, 1]}"
    study = load(options)
    assert load(options, stored=study.resolved()).resolved() == study.resolved()
    for probed in study.template.sample(8, 0):
        trained_on = probed.config.env.kwargs
        assert probed.config.eval_env.kwargs == {key: trained_on[key] for key in ("units", "view")}


def test_every_version_of_a_listed_task_has_one_scale(write):
    path = write(
        "algorithm: dqn\nsteps: 500\nenv: [{id: CartPole-v1, frame_skip: {choice: [1, 3]}}]"
    )

    def scales(study):
        return {one.config.tasks[0].score_range for one in study.template.sample(8, 0)}

    study = load_study(str(path))
    assert len(scales(study)) == 1
    assert scales(load_study(str(path), stored=study.resolved())) == scales(study)
    assert len(scales(load_study(str(path), stored={"env": [{}]}))) == 2


def test_a_stored_study_keeps_the_space_and_the_objective_that_it_began_with(load_text):
    text = WIDE.replace("20}", "20, noisy_std: {uniform: [0.1, 1]}}")
    now = load_text(text).resolved()
    assert load_text(text, stored=now).resolved() == now
    then = load_text(text, stored={"params": {"noisy_std": {"uniform": [0.1, 1]}}}).resolved()
    assert (then["params"]["noisy_std"], "eval_env" in then) == ({"uniform": [0.1, 1]}, False)


def test_every_trial_is_scored_on_the_baselines_version(load_text, cli, write):
    study = load_text(WIDE + "baseline: {env.kwargs.prize: 2}")
    configs = drawn(study)
    assert len({config.env.kwargs["prize"] for config in configs}) == 12
    assert {(c.objective, c.eval_env.kwargs["prize"]) for c in configs} == {("eval_return", 2)}
    assert "with the baseline's env.kwargs.prize" in warnings(study)
    assert "easiest will win" not in warnings(study)
    trial = write(configs[0].model_dump_json(exclude_none=True), "trial.yaml")
    assert cli("train", trial, "--json").json["score"] == 20


def test_what_shapes_the_policy_follows_the_trial(load_text):
    own = [
        "env.kwargs.width={int: [2, 5]}",
        "env.frame_stack={choice: [1, 3]}",
        "env.wrappers=[{choice: [FlattenObservation, RecordEpisodeStatistics]}]",
    ]
    study = load_text(WIDE, *own)
    assert "easiest will win" in warnings(study)  # a width may change the difficulty too
    for again in (study, load_text(json.dumps(study.resolved()))):
        for config in drawn(again, 6):
            trained_on, scored_on = config.env.model_dump(), config.eval_env.model_dump()
            del trained_on["kwargs"]["prize"]
            assert trained_on == scored_on


def test_a_named_objective_of_training_returns_is_left_and_warned_of(load_text):
    study = load_text(
        WIDE.replace("prize: {uniform", "width: {int") + "objective: area_under_curve"
    )
    assert study.common.eval_env is None
    assert "Set objective: eval_return" in warnings(study)
