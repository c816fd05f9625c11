import pytest

from scripts import make_project
from tuner.core.errors import InputError
from tuner.study.load import load_study

ARGUMENTS = "x={x} seed={seed} steps={steps}"


@pytest.fixture
def load(tmp_path):
    path = make_project(tmp_path) / "study.yaml"
    return lambda *overrides: load_study(str(path), overrides)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("command=python train.py {xx}", "{xx} is not a key of params. Did you mean 'x'?"),
        ("command=python train.py", "params.x: never reaches the script. Put {x} in command"),
        ("command=python train.py '{x}", "cannot be split"),
        ("command=[]", "is empty"),
        ("command=null", "command: must be"),
        ("command=pyhton train.py {x}", "there is no program pyhton"),
        ("command=A=1 python train.py {x}", "begin it with env"),
        ("command=train.py {x}", "Put its interpreter in front"),
        ("command=python trian.py {x}", "there is no trian.py in"),
        ("command=python train.py {x} ${NOT_SET}", "NOT_SET is not set"),
        ("read.pattern=(?P<step>", "is not a regular expression"),
        ("read.pattern=(?P<score>.)", "needs a group named step"),
        ("read.pattern=(?P<step>.)", "needs either a group named episode_return"),
        ("read.pattern=(?P<step>.)(?P<score>.)(?P<seed>.)", "'seed' is a built-in name"),
        ("read={tensorboard: runs, tag: a}", "trials would read the files of each other"),
        ("read={tensorboard: {dir}}", "needs the tag"),
        ("read={tensorboard: {dir}, tag: a}", "must give {dir} to the script"),
        ("read=null", "read: must be"),
        ("objective=eval_return", "'eval_return' is not a metric that read gives"),
        ("constraints={feul: {max: 1}}", "Did you mean 'fuel'?"),
        ("algorithm=dqn", "algorithm: has no effect beside command"),
        ("env=CartPole-v1", "env: has no effect beside command"),
        ("eval.episodes=3", "eval: has no effect beside command"),
        ("compile=true", "compile: has no effect on a script"),
        ("params.seed=3", "the tuner sets {seed}"),
        ("params.y=.nan", "no finite number"),
        ("baseline={xx: 1}", "baseline.xx: never reaches the script"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, override, message):
    with pytest.raises(InputError) as refused:
        load(override)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("override", "warning"),
    [
        ("command=python train.py {x}", "has no {seed}"),
        (f"command=python train.py {ARGUMENTS} | tee log", "gets | as an argument"),
        (f"command=python train.py {ARGUMENTS} --api-key 123abc456", "seems to hold a secret"),
        ("scheduler={name: asha, pause: true}", "cannot be paused"),
    ],
)
def test_a_doubtful_study_gets_one_warning(load, override, warning):
    assert load().findings.warnings == []
    (found,) = load(override).findings.warnings
    assert warning in found


def test_a_list_needs_no_quotes_around_its_placeholders(load):
    study = load("command=[python, train.py, -n, 4, {x}, {seed}]")
    assert study.common.command == ["python", "train.py", "-n", "4", "{x}", "{seed}"]


def test_a_key_that_others_follow_need_not_be_in_the_command(load):
    tied = ("params.layers=[{same_as: x}, {same_as: x}]", "command=python train.py {layers}")
    assert load(*tied).baseline.config.params.layers == [3, 3]


def test_editors_take_it_as_written_and_as_stored(load):
    from jsonschema import Draft7Validator

    from tuner.study.schema.json_schema import json_schema

    study, validator = (
        load("params.gamma=7", "command=python train.py {x} {gamma}"),
        Draft7Validator(json_schema()),
    )
    validator.validate(study.document.data)
    validator.validate(study.resolved())
    assert not validator.is_valid({"command": "python train.py", "steps": 10})
