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
from tuner.study.configs import portfolio
from tuner.study.configs.known_settings import known_points
from tuner.study.file.around_entry import params_around
from tuner.study.file.document import read_document
from tuner.study.schema.descriptions import described_params, descriptions, without_markup
from tuner.study.study import Study

TRIALS = 30
LARGE_SIDE = 64
MIN_ROLLOUT, MIN_ROUNDS = 16, 50
COMMENT_COLUMN = 53
SHORT_COMMENTS = {
    "algorithm": "dqn for discrete actions; sac, td3 or ddpg for continuous ones; ppo for both",
    "env": "a Gymnasium id, or module:attribute",
    "steps": "of a full trial: enough for a good configuration to learn",
    "trials": "configurations to try, the baseline included",
}
ABOUT_PARAMS = "A plain value is fixed, and a distribution is searched."
ABOUT_BASELINE = (
    "Tried first, and compared with the winner. init takes it from settings known to work."
)
OPTIONAL_KEYS = """
# time_limit: 1h                 # stop by then, confirmation included; trials may then be left out
# step_budget: 1_000_000         # the same, in environment steps
# objective: eval_return         # score the greedy policy, not the last 10 training episodes
# seeds: 3                       # average each trial over several seeds
# baseline: {learning_rate: 1e-3}  # your settings, to compare the winner with; else the defaults
"""


def starter(env: EnvConfig, spaces: Spaces, algorithm: str | None, large: bool) -> dict[str, Any]:
    """Its `env` has only the options to add. `large` says that observations are far from 0."""
    parts = read_document(Path(__file__).with_name("starters.yaml")).data
    algorithm = algorithm or _default_algorithm(env.id, spaces)
    fits = {
        "wide": "wide" in portfolio.traits_of(spaces),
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
        for key, value in deepcopy(parts.get(f"{algorithm}_{name}", parts[name])).items():
            if isinstance(value, dict):
                value = {k: v for k, v in (study.get(key, {}) | value).items() if v is not None}
            study[key] = value
    entry = _own_entry(algorithm, env.id, spaces)
    if entry and entry.n_envs > 1 and algorithm == "ppo":
        study["env"]["n_envs"] = entry.n_envs
    if algorithm == "ppo":
        _share_rollouts(study, study["env"].get("n_envs", env.n_envs))
    if entry:
        study["steps"] = entry.steps_on([env.id])
        study["params"] = params_around(entry, algorithm, study["params"])
    return study


def _share_rollouts(study: dict[str, Any], n_envs: int) -> None:
    """Divides the starter's `n_steps`, which are for one copy, among the copies."""
    lengths = {max(MIN_ROLLOUT, size // n_envs) for size in study["params"]["n_steps"]["choice"]}
    study["params"]["n_steps"] = {"choice": sorted(lengths)} if len(lengths) > 1 else MIN_ROLLOUT
    study["steps"] = max(study["steps"], MIN_ROUNDS * MIN_ROLLOUT * n_envs)


def known_baseline(study: Study) -> dict[str, Any]:
    """A `baseline` section: the most promising known settings that lie in the study's space."""
    points = known_points(study.template, study.baseline or study.extremes[0])
    if not points or not (probed := study.template.at(points[0])):
        return {}
    values = study.template.searched_values(probed.config)
    return {key: float(f"{v:.4g}") if isinstance(v, float) else v for key, v in values.items()}


def _default_algorithm(env_id: str, spaces: Spaces) -> str:
    """TD3 only where SAC is known to need a kind of exploration that we lack."""
    if spaces.discrete:
        return "dqn"
    entry = _own_entry("sac", env_id, spaces)
    return "td3" if entry and entry.sparse and entry.partial else "sac"


def _own_entry(algorithm: str, env_id: str, spaces: Spaces) -> portfolio.Entry | None:
    """None for images, as those entries also depend on how the frames are prepared."""
    traits = portfolio.traits_of(spaces)
    own = (e for e in portfolio.entries() if algorithm in e.algorithms and e.steps_on([env_id]))
    fitting = (entry for entry in own if ("goal" in entry.traits) == ("goal" in traits))
    return None if "image" in traits else next(fitting, None)


def commented(study: dict[str, Any], heading: list[str]) -> str:
    """`study` as YAML, with one line and one comment for each key."""
    comments = {key: without_markup(text) for key, (_, text) in descriptions()["study"].items()}
    ordered = {key: value for key, value in study.items() if key not in ("params", "baseline")}
    ordered |= {key: study[key] for key in ("params", "baseline") if key in study}
    root = _block(ordered, comments | SHORT_COMMENTS)
    for key in ("env", "params"):
        if isinstance(study.get(key), dict) and study[key]:
            about = described_params(study["algorithm"]) if key == "params" else descriptions()[key]
            root[key] = _block(study[key], about)
            del root.ca.items[key]
    if isinstance(study.get("baseline"), dict) and study["baseline"]:
        root["baseline"] = _block(study["baseline"], {})
        root.ca.items.pop("baseline", None)
        root.yaml_set_comment_before_after_key("baseline", before=f"\n{ABOUT_BASELINE}")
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
