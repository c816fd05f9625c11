"""The `read` section of a study file: where a script's scores are found."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from trainables.common.metric_settings import COLUMNS
from trainables.common.objective import RETURNS
from trainables.common.settings import Settings

STEP, EPISODE_RETURN, SCORE = "step", "episode_return", "score"
SCRIPT_SCORE = "script_score"
"""The name of what the script calls its score, in a study with another objective."""
AVERAGES = [name for name in RETURNS if name != "eval_return"]
EXAMPLE = r"'step=(?P<step>\d+) return=(?P<episode_return>\S+)'"


def as_text(value: Any) -> Any:
    """Unquoted, YAML reads `{dir}` as a mapping and `4` as a number."""
    if isinstance(value, dict) and list(value.values()) == [None]:
        return f"{{{next(iter(value))}}}"
    return str(value) if isinstance(value, int | float) else value


def _with_its_groups(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"is not a regular expression: {error}. Write one like {EXAMPLE}"
        ) from None
    if STEP not in groups:
        raise ValueError(f"needs a group named step, for the steps so far, as in {EXAMPLE}")
    if (EPISODE_RETURN in groups) == (SCORE in groups):
        raise ValueError(
            "needs either a group named episode_return, for an episode that has ended, or one "
            f"named score, for the objective as the script works it out. For example: {EXAMPLE}"
        )
    return pattern


def _in_the_runs_folder(path: str) -> str:
    if not re.fullmatch(r"\{dir\}(/[^{}\0]*)?", path) or ".." in path.split("/"):
        raise ValueError(
            'must be "{dir}" or a folder in it, or trials would read the files of each other. '
            "Give the script that folder in command"
        )
    return path


class Read(Settings):
    short_key = "pattern"
    pattern: Annotated[str, AfterValidator(_with_its_groups)] | None = None
    tensorboard: (
        Annotated[str, BeforeValidator(as_text), AfterValidator(_in_the_runs_folder)] | None
    ) = None
    tag: str | None = None
    episodes: bool | None = None
    """Whether each value of `tag` is one episode's return, and not yet a score."""
    metrics: dict[str, str] | None = None
    """The tag of each further metric."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.pattern) == bool(self.tensorboard):
            raise ValueError('needs either a pattern, or tensorboard: "{dir}" with a tag')
        if self.tensorboard and not self.tag:
            raise ValueError("needs the tag of the score, such as rollout/ep_rew_mean")
        if self.pattern and (self.tag or self.episodes or self.metrics):
            raise ValueError("takes tag, episodes and metrics only with tensorboard. Remove them")
        if len(self.names_by_tag) <= len(self.metrics or ()):
            raise ValueError("names a tag twice. Remove one")
        taken = (*COLUMNS, *AVERAGES, STEP, EPISODE_RETURN, SCRIPT_SCORE, "steps_per_second")
        if name := next((name for name in self.own_metrics if name in taken), None):
            raise ValueError(f"'{name}' is a built-in name. Use another, such as my_{name}")
        return self

    @property
    def value(self) -> str:
        """The name of the reading that a trial is scored by."""
        groups = re.compile(self.pattern or "").groupindex
        return EPISODE_RETURN if self.episodes or EPISODE_RETURN in groups else SCORE

    @property
    def own_metrics(self) -> list[str]:
        groups = re.compile(self.pattern or "").groupindex
        return [*(name for name in groups if name not in (STEP, self.value)), *(self.metrics or ())]

    @property
    def names_by_tag(self) -> dict[str, str]:
        return {tag: name for name, tag in (self.metrics or {}).items()} | {
            self.tag or "": self.value
        }
