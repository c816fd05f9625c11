"""What is measured, and the speed-up that each row must reach."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from benchmarks.speed.checkouts import ROOT

OURS, RELEASED, SB3, SBX, ONE_SEED, FLOOR = "ours", "released", "SB3", "SBX", "one seed", "floor"
CRITICS, POLICY_DELAY = 2, 2
LEARNING_STARTS = 1000
EPSILON = 0.05
NOISE_STD = 0.1
MUJOCO = ("Hopper-v5", "HalfCheetah-v5")
NEVER_REACHED = 100_000_000
NATURE_CNN = {"conv_layers": [[32, 8, 4], [64, 4, 2], [64, 3, 1]], "features_dim": 512}
PONG_STUDY = "pong-study"


class Goal(NamedTuple):
    """A speed-up over the release, or the most times that a step may take the floor's time."""

    against: str
    minimum: float
    aim: float


@dataclass(frozen=True)
class Case:
    name: str
    algorithm: Literal["dqn", "td3", "sac", "ppo"]
    env: str
    net_arch: tuple[int, ...]
    """For Atari, the layers after the CNN's features."""
    batch_size: int
    peers: dict[str, float | None] = field(default_factory=dict)
    """The libraries to compare with, and any target for the speed-up per seed."""
    train_freq: int = 1
    gradient_steps: int = 1
    """For PPO, these two are the length of a rollout and the updates that follow it."""
    activation: Literal["relu", "tanh"] = "relu"
    seeds: int = 1
    """The seeds in our model. A peer trains its seeds one after another, so it is timed on one."""
    packed: bool = False
    """Whether they are separate runs in one pack, each with its own learning rate."""
    goal: Goal | None = None
    n_envs: int = 1
    screen_size: int = 84
    recipe: dict[str, Any] = field(default_factory=dict)
    """A study's `params`, which replace the usual ones. Other libraries get those they have."""

    @property
    def atari(self) -> bool:
        return "NoFrameskip" in self.env

    @property
    def cycle(self) -> int:
        """The steps after which the work repeats. A slice is a whole number of cycles."""
        return self.train_freq * self.n_envs * (POLICY_DELAY if self.algorithm == "td3" else 1)

    @property
    def learning_starts(self) -> int:
        return int(self.recipe.get("learning_starts", LEARNING_STARTS))

    @property
    def cnn(self) -> dict[str, Any]:
        return {key: self.recipe.get(key, default) for key, default in NATURE_CNN.items()}

    @property
    def title(self) -> str:
        network = "Nature CNN" if self.atari else "x".join(map(str, self.net_arch))
        env = self.env.partition("-")[0].removesuffix("NoFrameskip")
        parts = [f"{self.algorithm.upper()} {env}", network, f"batch {self.batch_size}"]
        if self.recipe:
            return f"the {env} study's baseline"
        if self.activation != "relu":
            parts.append(self.activation)
        if (self.train_freq, self.gradient_steps) != (1, 1):
            updates = "an update" if self.gradient_steps == 1 else f"{self.gradient_steps} updates"
            parts.append(f"{updates} every {self.train_freq} steps")
        if self.seeds > 1:
            parts.append(f"each of {self.seeds} {'packed runs' if self.packed else 'seeds'}")
        return ", ".join(parts)

    def updates_in(self, steps: int) -> int:
        return steps // (self.train_freq * self.n_envs) * self.gradient_steps

    def hyperparameters(self) -> dict[str, Any]:
        """The settings that all three libraries share. Those whose defaults differ are given."""
        if self.algorithm == "ppo":
            epochs = self.gradient_steps * self.batch_size // self.train_freq
            return {"n_steps": self.train_freq, "batch_size": self.batch_size, "n_epochs": epochs}
        shared = {
            "learning_rate": 1e-4 if self.atari else 3e-4,
            "buffer_size": 20_000 if self.atari else 100_000,
            "learning_starts": LEARNING_STARTS,
            "batch_size": self.batch_size,
            "gamma": 0.99,
            "train_freq": self.train_freq,
            "gradient_steps": self.gradient_steps,
        }
        own: dict[str, dict[str, Any]] = {
            "dqn": {
                "tau": 1.0,
                # The warm-up holds a copy to the target, which SBX compiles when it first comes.
                "target_update_interval": LEARNING_STARTS,
                # Low from the start, since a random action skips the network.
                "exploration_initial_eps": EPSILON,
                "exploration_final_eps": EPSILON,
            },
            "td3": {
                "tau": 0.005,
                "policy_delay": POLICY_DELAY,
                "target_policy_noise": 0.2,
                "target_noise_clip": 0.5,
            },
            "sac": {"tau": 0.005, "ent_coef": "auto"},
        }
        usual = shared | own[self.algorithm]
        return usual | {key: self.recipe[key] for key in self.recipe.keys() & {*usual, "n_steps"}}

    def study(self, device: str) -> dict[str, Any]:
        """The keys of a study file that trains this, for us and for the release."""
        params: dict[str, Any] = {"net_arch": list(self.net_arch), "activation_fn": self.activation}
        params |= self.recipe or self.hyperparameters()
        if self.algorithm in ("td3", "sac"):
            params["n_critics"] = CRITICS
        if self.algorithm == "td3":
            params["noise_std"] = NOISE_STD
        screen = {"screen_size": self.screen_size} if self.atari else {}
        return {
            "algorithm": self.algorithm,
            "env": {"id": self.env, "n_envs": self.n_envs, **screen},
            "steps": NEVER_REACHED,
            "seeds": self.seeds,
            "compile": True,
            "resources": {"cpu": 1, "gpu": int(device == "cuda")},
            "params": params,
        }


@dataclass(frozen=True)
class Search:
    """A random search in which every trial trains `trial` to the end, with other `params`."""

    name: str
    trial: Case
    params: dict[str, Any]
    trials: int
    steps: int
    goal: Goal | None = None
    peers: dict[str, float | None] = field(default_factory=dict)
    seeds = 1

    @property
    def title(self) -> str:
        return f"a search of {self.trials} trials of {self.steps:,} steps: {self.trial.title}"

    def study(self) -> dict[str, Any]:
        """Without pruning and confirmation, which would give the contenders different work."""
        trial = self.trial
        return {
            "algorithm": trial.algorithm,
            "env": trial.env,
            "steps": self.steps,
            "trials": self.trials,
            "search": "random",
            "scheduler": "none",
            "confirm": False,
            "baseline": False,
            "params": {
                "net_arch": list(trial.net_arch),
                "activation_fn": trial.activation,
                "batch_size": trial.batch_size,
                "train_freq": trial.train_freq,
                "gradient_steps": trial.gradient_steps,
                "learning_starts": trial.learning_starts,
                **self.params,
            },
        }


def pong_study() -> Case:
    """Exploration stays at its final rate, as it does for most of a trial."""
    from ruamel.yaml import YAML  # here, as a GPU machine may lack it

    study = YAML(typ="safe", pure=True).load(ROOT / "search_spaces" / "pong.yaml")
    recipe, env = study["params"] | study["baseline"], dict(study["env"])
    recipe["exploration_initial_eps"] = recipe["exploration_final_eps"]
    return Case(
        PONG_STUDY,
        study["algorithm"],
        env.pop("id"),
        tuple(recipe.get("net_arch", ())),
        recipe["batch_size"],
        {SB3: None},
        train_freq=recipe["train_freq"],
        gradient_steps=recipe.get("gradient_steps", 1),
        goal=Goal(RELEASED, 1.6, 2.5),
        recipe=recipe,
        **env,
    )


_PPO: dict[str, Any] = {"train_freq": 2048, "gradient_steps": 320, "activation": "tanh"}
_DQN = Case("dqn-cartpole", "dqn", "CartPole-v1", (64, 64), 64, {SB3: 4, SBX: 3})
_SAC = Case("sac-pendulum", "sac", "Pendulum-v1", (64, 64), 256, {SB3: 4, SBX: 1.5})
_SAC_HOPPER = Case("sac-hopper", "sac", "Hopper-v5", (256, 256), 256, {SB3: 1.7, SBX: 1.1})
TABLE = [
    replace(_DQN, goal=Goal(RELEASED, 1.4, 2)),
    Case("dqn-seeds", "dqn", "CartPole-v1", (64, 64), 64, {SB3: 8, SBX: None}, seeds=4),
    Case("dqn-pack", "dqn", "CartPole-v1", (64, 64), 64, {SB3: None}, seeds=16, packed=True),
    Case("td3-pendulum", "td3", "Pendulum-v1", (64, 64), 256, {SB3: 4, SBX: 1.5}),
    replace(_SAC, goal=Goal(RELEASED, 1.2, 1.5)),
    Case("ppo-cartpole", "ppo", "CartPole-v1", (64, 64), 64, {SB3: 5}, **_PPO),
    Case("td3-hopper", "td3", "Hopper-v5", (256, 256), 256, {SB3: 1.7, SBX: 1.1}),
    replace(_SAC_HOPPER, goal=Goal(FLOOR, 1.3, 1.2)),
    # SBX's CNN is several times slower than SB3's on a CPU, and would shorten everyone's slices.
    Case("dqn-pong", "dqn", "PongNoFrameskip-v4", (), 32, {SB3: 1.5}, train_freq=4),
]

# Shapes that nothing was tuned for. SBX's DQN could not build them: it has two equal layers.
_DQN_ODD = Case("dqn-odd", "dqn", "Acrobot-v1", (100, 50, 25), 37, {SB3: None})
GENERAL = [
    _DQN_ODD,
    Case(
        "dqn-bursts",
        "dqn",
        "CartPole-v1",
        (256, 256),
        64,
        {SB3: None},
        train_freq=256,
        gradient_steps=128,
    ),
    Case("sac-tanh", "sac", "Pendulum-v1", (96, 96, 96), 100, {SB3: None}, activation="tanh"),
    Case("ppo-pendulum", "ppo", "Pendulum-v1", (64, 64), 64, {SB3: None}, **_PPO),
    Case("td3-cheetah", "td3", "HalfCheetah-v5", (400, 300), 100, {SB3: None}),
]

_ANY_SPACE = {
    "learning_rate": {"loguniform": [1e-4, 3e-3]},
    "gamma": {"one_minus": {"loguniform": [0.005, 0.05]}},
}
_DQN_SPACE = _ANY_SPACE | {
    "exploration_fraction": {"uniform": [0.05, 0.3]},
    "exploration_final_eps": {"uniform": [0.01, 0.1]},
    "target_update_interval": {"logint": [100, 2000]},
}
_SAC_SPACE = _ANY_SPACE | {"tau": {"loguniform": [0.002, 0.05]}}
SEARCH = Search("dqn-search", _DQN, _DQN_SPACE, 32, 20_000, Goal(RELEASED, 1.8, 3))
GENERAL_SEARCHES = [
    Search("dqn-odd-search", _DQN_ODD, _DQN_SPACE, 20, 15_000),
    Search("sac-search", replace(_SAC, net_arch=(48, 32), batch_size=100), _SAC_SPACE, 20, 8000),
]

# A GPU machine may lack MuJoCo, and Pendulum gives the wide networks nearly the same update.
_SAC_WIDE = Case("sac-wide", "sac", "Pendulum-v1", (256, 256), 256)
GPU_TABLE = [
    *(
        replace(case, peers={SB3: 6 if case.algorithm == "sac" else None}, goal=None)
        for case in (*TABLE, _SAC_WIDE)
    ),
    # All 32 in three times the time of one.
    replace(_SAC_WIDE, name="sac-pack", seeds=32, packed=True, peers={ONE_SEED: 32 / 3}),
]


def groups(device: str) -> dict[str, list[str]]:
    """The names of the cases in each group."""
    on_cpu = device == "cpu"
    table = [case.name for case in (TABLE if on_cpu else GPU_TABLE)]
    general = [case.name for case in GENERAL] + [one.name for one in GENERAL_SEARCHES] * on_cpu
    goals = [SEARCH.name, _DQN.name, _SAC.name, PONG_STUDY, _SAC_HOPPER.name] * on_cpu
    known = {"goals": goals, "table": table, "general": general, "all": goals + table + general}
    return {group: names for group, names in known.items() if names}


def select(names: list[str], device: str) -> list[Case | Search]:
    """Resolves names of cases and groups to a list without duplicates."""
    known = groups(device)
    known |= {name: [name] for name in known["all"]}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"unknown case '{unknown[0]}'. Choose from {', '.join(known)}.")
    chosen = dict.fromkeys(one for name in names for one in known[name])
    table = GPU_TABLE if device == "cuda" else TABLE
    fixed: list[Case | Search] = [*table, *GENERAL, SEARCH, *GENERAL_SEARCHES]
    by_name = {case.name: case for case in fixed}
    found = [pong_study() if name == PONG_STUDY else by_name[name] for name in chosen]
    return found if device == "cuda" else [_beside_the_release(case) for case in found]


def _beside_the_release(case: Case | Search) -> Case | Search:
    if isinstance(case, Case) and case.algorithm == "ppo":  # the release has none
        return case
    return replace(case, peers={RELEASED: None, **case.peers})
