"""No version of an environment wins for being the easiest, or loses for looking different."""

import pytest

from tuner.core.errors import InputError
from tuner.study.load import load_study
from tuner.study.plan import plan_search

PRIZE, ROOMS = "prize: {uniform: [1, 9]}", "rooms: {int: [2, 4]}"
NAMED = "objective: area_under_curve"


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


CURRICULUM = """
algorithm: dqn
steps: 60
compile: false
target_score: 50
eval: {every: 30, episodes: 1}
params: {net_arch: [4], learning_starts: 40, target_update_interval: 5}
env: {id: 'toys:Constant', kwargs: {length: 1}, schedules: {reward: {start: 100, end: 1}}}
"""


def test_a_curriculum_is_scored_on_its_final_version(cli, write):
    trained = cli("train", write(CURRICULUM), "--json").json
    assert (trained["steps"], trained["score"]) == (60, 1)


@pytest.mark.parametrize("env", ["{}", "[{}]", "{{choice: ['toys:Constant', {}]}}"])
def test_a_curriculum_changes_only_the_default_objective_of_a_new_study(write, env):
    head, _, curriculum = CURRICULUM.rpartition("env: ")
    path = str(write(f"{head}env: {env.format(curriculum.strip())}"))
    study = load_study(path)
    assert study.common.objective == "eval_return"
    assert load_study(path, stored=study.resolved()).resolved() == study.resolved()
    began_before = load_study(path, stored={"objective": "last_10_average_returns"})
    assert began_before.common.objective == "last_10_average_returns"


def test_a_target_for_training_returns_during_a_curriculum_is_warned_of(write):
    study = load_study(str(write(CURRICULUM + NAMED)))
    assert study.common.objective == "area_under_curve"
    assert "may be reached on an easier task" in plan_search(study).warnings[0]
