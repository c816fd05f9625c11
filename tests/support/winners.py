"""A finished study of one trial, with a scripted score and no training."""

import json
from unittest import mock

import scripted


def finished_study(new_study, algorithm, env, params=(), **keys):
    study = {"algorithm": algorithm, "env": env, "steps": 300, "params": dict(params)}
    text = json.dumps(study | {"trials": 1, "confirm": False, "scheduler": "none"} | keys)
    with mock.patch("tuner.study.load.checked", lambda study, _: study):  # it plays for a second
        controller = new_study(text=text)
    return scripted.play(controller, lambda *_: 1.0, stops=(300,)).folder
