"""Study folders that are trained once in a session, and copied for each test that needs one."""

import json
import shutil
from pathlib import Path

_trained = {}


def train_once(cli, study):
    """Leaves `study.yaml` and `out` in the working directory. Returns what `train` printed."""
    text = json.dumps(study)
    Path("study.yaml").write_text(text)
    if text in _trained:
        shutil.copytree(_trained[text][0], "out")
    else:
        result = cli("train", "study.yaml", "--out", "out", "--json").json
        _trained[text] = shutil.copytree("out", f"{Path.cwd()}-trained"), result
    return _trained[text][1]
