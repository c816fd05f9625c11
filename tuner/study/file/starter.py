"""A first study for an environment, with a comment on each key."""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from trainables.common.data import Spaces
from trainables.envs.backends import atari
from trainables.envs.building.lookup import find_env
from trainables.envs.config import EnvConfig
from tuner.study.file.document import read_document
from tuner.study.schema.descriptions import meanings, without_markup

TRIALS = 30
WIDE = 10  # observations of this size, as Hopper's, take larger networks and more steps
LARGE_SIDE = 64
COMMENT_COLUMN = 52
BRIEFLY = {
    "algorithm": "dqn for discrete actions; sac, td3 or ddpg for continuous ones",
    "env": "a Gymnasium id, or module:attribute",
    "steps": "of a full trial: enough for a good configuration to learn",
    "trials": "configurations to try, the baseline included",
}
FURTHER = """
# time_limit: 1h                 # stop by then, confirmation included
# objective: eval_return         # score the greedy policy, not the last 10 training episodes
# seeds: 3                       # average each trial over several seeds
# baseline: {learning_rate: 1e-3}  # your settings, to compare the winner with; else the defaults
"""


def starter(env: EnvConfig, spaces: Spaces, algorithm: str | None, large: bool) -> dict[str, Any]:
    """Its `env` has only the options to add. `large` tells of observations far from 0."""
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
    words, lines = meanings(), [f"# {line}" for line in heading]
    for key, value in sorted(study.items(), key=lambda item: item[0] == "params"):
        meaning = BRIEFLY.get(key) or without_markup(words["study"][key][1])
        if key in ("env", "params") and isinstance(value, dict) and value:
            lines += ["", "# A plain value is fixed, and a distribution is searched."] * (
                key == "params"
            )
            lines.append(f"{key}:")
            lines += [_line(f"  {k}", v, words[key].get(k)) for k, v in value.items()]
        else:
            lines.append(_line(key, value, meaning))
    further = (line for line in FURTHER.split("\n") if line[2:].partition(":")[0] not in study)
    return "\n".join([*lines, *further])


def _line(key: str, value: Any, comment: str | None) -> str:
    entry = f"{key}: {_spelt(value)}"
    return f"{entry:<{COMMENT_COLUMN}} # {comment}" if comment else entry


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelt(k)}: {_spelt(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if type(value) is int and abs(value) >= 10_000:
        return f"{value:_}"
    is_a_name = isinstance(value, str) and re.fullmatch(r"[A-Za-z_]([\w./:-]*\w)?", value)
    reserved = ("true", "false", "null", "yes", "no", "on", "off")
    return (
        value
        if is_a_name and value.lower() not in reserved
        else json.dumps(value, ensure_ascii=False)
    )
