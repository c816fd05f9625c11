import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from paths import DATA, ROOT
from tuner.study.file.bundled import bundled_studies
from tuner.study.file.document import read_document
from tuner.study.load import load_study
from tuner.study.schema.json_schema import json_schema

STUDIES = [*bundled_studies().values(), *ROOT.glob("examples/*.yaml")]
HEAD = "algorithm: dqn\nenv: CartPole-v1\nsteps: 1000\n"


@pytest.fixture(scope="module")
def faults():
    schema = json_schema()
    Draft7Validator.check_schema(schema)
    return lambda data: [error.message for error in Draft7Validator(schema).iter_errors(data)]


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_it_takes_every_study_of_ours_under_either_version_of_yaml(faults, path):
    assert faults(read_document(path).data) == []
    assert faults(yaml.safe_load(path.read_text())) == []


@pytest.mark.parametrize("name", ["cartpole", "pendulum_td3", "reacher", "pong"])
def test_it_takes_a_study_with_every_default_written_out(faults, name):
    assert faults(load_study(name).resolved()) == []


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_it_takes_exports(faults, cli, folder):
    assert faults(cli("export", DATA / folder, "--json").json) == []


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "trails: 3",
        HEAD + "trials: many",
        HEAD + "search: bayes",
        HEAD + "scheduler: {name: asha, grace: 5}",
        HEAD + "params: {learning_rat: 0.1}",
        HEAD + "params: {ent_coef: 0.1}",
        HEAD + "params: {gamma: 1.5}",
        HEAD + "params: {batch_size: [32, 64]}",
        HEAD + "params: {gamma: {uniform: [0.9]}}",
        HEAD + "params: {gamma: {unifrom: [0.9, 1]}}",
        HEAD.replace("steps: 1000", ""),
    ],
)
def test_it_marks_mistakes(faults, text):
    assert faults(yaml.safe_load(text))


def test_the_command_writes_it_and_init_points_editors_to_it(cli, write):
    for _ in range(2):
        assert cli("schema", "-o", "study.schema.json").status == 0
    assert json.loads(Path("study.schema.json").read_text()) == cli("schema").json == json_schema()
    assert cli("schema", "-o", write(HEAD)).status == 2
    cli("init", "--env", "CartPole-v1")
    assert "$schema=study.schema.json" in Path("cartpole.yaml").read_text().splitlines()[0]
