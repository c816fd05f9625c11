"""What `eval` and `collect` share: which policy plays, and files that appear only whole."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.errors import InputError
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    import gymnasium as gym

    from trainables.policy import Policy

Trial = Annotated[int | None, typer.Option(min=0, help="By default, the winner.")]
Seed = Annotated[int | None, typer.Option(help="Which of the trial's. By default, its first.")]
Task = Annotated[int | None, typer.Option(min=0, help="A place in the study's list of tasks.")]
Epsilon = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="The chance of a random action. By default, the study's."),
]


@contextlib.contextmanager
def opened(record: StudyRecord, policy: "Policy", render: bool) -> Iterator["gym.Env[Any, Any]"]:
    """The policy's environment, in the folder from which the study's relative paths start."""
    with contextlib.chdir(record.working_dir):
        try:
            env = policy.make_env(render)
        except Exception as error:
            if not render:
                raise
            cause = getattr(error, "message", f"{type(error).__name__}: {error}")
            raise InputError(f"--video: the environment cannot be rendered: {cause}") from None
        with contextlib.closing(env):
            yield env


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes `path` unless there is an exception."""
    final = path.absolute()
    partial = final.with_name(f".{final.name}.partial")
    if final.is_dir():
        raise InputError(f"{path}: is a folder. Name a file.")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
    try:
        yield partial
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
