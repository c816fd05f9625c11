"""The optional parts of the package: what each is for, and how to tell that it is missing."""

import re
from typing import NamedTuple

from trainables.common.settings import install


class Extra(NamedTuple):
    purpose: str
    modules: tuple[str, ...]


EXTRAS = {
    "box2d": Extra("LunarLander, BipedalWalker and CarRacing", ("Box2D", "pygame")),
    "gym": Extra("environments of the old Gym", ("gym", "shimmy")),
    "minigrid": Extra("MiniGrid and BabyAI", ("minigrid",)),
    "mujoco": Extra("Hopper, HalfCheetah and the other MuJoCo tasks", ("mujoco", "imageio")),
    "multiagent": Extra("PettingZoo and MAgent2", ("pettingzoo", "magent2")),
    "onnx": Extra("export --format onnx", ("onnx", "onnxruntime")),
    "optuna": Extra("search: optuna", ("optuna",)),
    "robotics": Extra("Fetch, the hands and the mazes", ("gymnasium_robotics", "mujoco")),
    "video": Extra("eval --video, and pixels of the classic tasks", ("av", "imageio", "pygame")),
    "wandb": Extra("logging to W&B", ("wandb",)),
}
# Ids that Gymnasium knows only once a module has been imported.
REGISTERED_BY = {
    "minigrid": r"(MiniGrid|BabyAI)-",
    "gymnasium_robotics": r"Fetch|Hand(Reach|Manipulate)|(Point|Ant)Maze_|AdroitHand|FrankaKitchen",
}


def registrar(env_id: str) -> str | None:
    return next((module for module, ids in REGISTERED_BY.items() if re.match(ids, env_id)), None)


def missing_extra(error: BaseException | None) -> str | None:
    """The cause and the fix, if `error` comes from the lack of a module that an extra installs."""
    while error is not None:
        name = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else None
        if extra := next((key for key, one in EXTRAS.items() if name in one.modules), None):
            return f"needs {name}, from the {extra} extra. Install it: {install(extra)}"
        error = error.__cause__ or error.__context__
    return None
