"""The bundled studies, which need every kind of environment, and the extras that those need."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tuner.study.file.bundled import bundled_studies
from tuner.study.load import load_study, study_of
from tuner.study.plan import plan_search

WITHOUT_EXTRAS = """
import sys
sys.modules.update(Box2D=None, minigrid=None)
from tuner.core.errors import InputError
from tuner.study.load import load_study
for env in ("LunarLander-v3", "MiniGrid-Empty-5x5-v0"):
    try:
        load_study("cartpole", [f"env={env}"])
    except InputError as error:
        print(error)
"""


@pytest.mark.parametrize("name", sorted(bundled_studies()))
def test_a_study_has_no_warnings_and_its_resolved_form_means_the_same(name):
    study = load_study(name)
    assert plan_search(study).warnings == []
    document = replace(study.document, data=json.loads(json.dumps(study.resolved())))
    assert study_of(document, study.import_paths).resolved() == study.resolved()


def test_a_missing_extra_comes_with_its_install_command():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS], text=True)
    assert re.findall(r"env.*pip install .*\[(\w+)\]", printed) == ["box2d", "minigrid"]
