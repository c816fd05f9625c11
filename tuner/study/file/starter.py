"""The study that `tuner init` writes for an environment, with a comment on each key."""

import io
from copy import deepcopy
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.representer import RoundTripRepresenter

from trainables.common.data import Spaces
from trainables.envs.backends import atari
from trainables.envs.building.lookup import find_env
from trainables.envs.config import EnvConfig
from tuner.study.file.document import read_document
from tuner.study.schema.descriptions import descriptions, without_markup

TRIALS = 30
WIDE = 10  # observations of this size, such as Hopper's, need larger networks and more steps
LARGE_SIDE = 64
COMMENT_COLUMN = 53
SHORT_COMMENTS = {
    "algorithm": "dqn for discrete actions; sac, td3 or ddpg for continuous ones",
    "env": "a Gymnasium id, or module:attribute",
    "steps": "of a full trial: enough for a good configuration to learn",
    "trials": "configurations to try, the baseline included",
}
ABOUT_PARAMS = "A plain value is fixed, and a distribution is searched."
OPTIONAL_KEYS = """
# time_limit: 1h                 # stop by then, confirmation included
# objective: eval_return         # score the greedy policy, not the last 10 training episodes
# seeds: 3                       # average each trial over several seeds
# baseline: {learning_rate: 1e-3}  # your settings, to compare the winner with; else the defaults
"""


def starter(env: EnvConfig, spaces: Spaces, algorithm: str | None, large: bool) -> dict[str, Any]:
    """Its `env` has only the options to add. `large` says that observations are far from 0."""
    parts = read_document(Path(__file__).with_name("starters.yaml")).data
    algorithm = algorithm or ("dqn" if spaces.discrete else "sac")
    fits = {
        "wide": spaces.observation_shape[0] >= WIDE and not (spaces.discrete or spaces.image),
        "goals": spaces.goal and spaces.agents == 1,
        "grids": spaces.grid and spaces.grid.is_large and not env.flatten,
        "images": spaces.image,
        "large_values": large,
        "large_images": spaces.pixels
        and min(spaces.image[1:]) >= LARGE_SIDE
        and spaces.agents == 1,
        "atari": atari.is_atari(find_env(env.id)),
    }
    study: dict[str, Any] = {"algorithm": algorithm, "env": {}, "steps": 0, "trials": TRIALS}
    for name in (algorithm, *(name for name, fitting in fits.items() if fitting)):
        for key, value in deepcopy(parts[name]).items():
            if isinstance(value, dict):
                value = {k: v for k, v in (study.get(key, {}) | value).items() if v is not None}
            study[key] = value
    return study


def commented(study: dict[str, Any], heading: list[str]) -> str:
    """`study` as YAML, with one line and one comment for each key."""
    comments = {key: without_markup(text) for key, (_, text) in descriptions()["study"].items()}
    ordered = dict(sorted(study.items(), key=lambda item: item[0] == "params"))
    root = _block(ordered, comments | SHORT_COMMENTS)
    for key in ("env", "params"):
        if isinstance(study.get(key), dict) and study[key]:
            root[key] = _block(study[key], descriptions()[key])
            del root.ca.items[key]
    root.yaml_set_start_comment("\n".join(heading))
    root.yaml_set_comment_before_after_key("params", before=f"\n{ABOUT_PARAMS}")
    yaml, text = YAML(), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, True, 10_000
    yaml.dump(root, text)
    optional = (x for x in OPTIONAL_KEYS.split("\n") if x[2:].partition(":")[0] not in study)
    return text.getvalue() + "\n".join(optional)


def _block(values: dict[str, Any], comments: dict[str, str]) -> CommentedMap:
    block = CommentedMap(values)
    block.fa.set_block_style()
    for key in values.keys() & comments.keys():
        block.yaml_add_eol_comment(comments[key], key, COMMENT_COLUMN)
    return block


class _Representer(RoundTripRepresenter):
    def represent_data(self, data: Any) -> Any:
        """Writes 50000 as 50_000."""
        if type(data) is int and abs(data) >= 10_000:
            return self.represent_scalar("tag:yaml.org,2002:int", f"{data:_}")
        return super().represent_data(data)
