"""Checks that a new study must pass before it trains. A study that has begun skips them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import starmap

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.params import LearnerParams
from trainables.common import isolation
from trainables.common.settings import KeyPath, SettingError
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.own.learner import learner_type
from trainables.script.config import ScriptConfig
from trainables.training.diagnostics.faults import Finding, Requirements
from trainables.training.dry_run import find_faults, first_step_errors, shortest_time_limit
from tuner.space import space
from tuner.study.checks.script import checked_script
from tuner.study.checks.secrets import secret_warnings
from tuner.study.configs import untrainable
from tuner.study.study import Findings, Study

MAX_SECONDS = 90.0  # per environment; the dry run has shorter limits of its own
MAX_SMOKE_STEPS = 100
MIN_TRIED_DRAWS = 16
MAX_VERSIONS = 3  # how many versions of a searched environment are tried, to find one that works
CAVEATS = {
    "fixed seed": "Every seed played the same episodes of {}, so the interval leaves out the "
    "environment's randomness.",
    "alike": "Different seeds gave the same episodes of {}, so the interval leaves out any "
    "randomness that the environment should have.",
}


def checked(study: Study, warnings: list[str]) -> Study:
    """`study` with its findings. Raises `InputError` if its result would be wrong."""
    if isinstance(config := (study.baseline or study.extremes[0]).config, ScriptConfig):
        return checked_script(study, config)
    findings = Findings([*warnings, *secret_warnings(study.document.data)], checked=True)
    problems = [*_untrainable_errors(study), *_time_limit_errors(study)]
    if problems := problems or _environment_errors(study, findings):
        raise study.document.error(problems)
    return replace(study, findings=findings)


def no_update_errors(
    configs: Sequence[TrainingConfig], alone: bool = True
) -> Iterator[SettingError]:
    """A configuration that is trained `alone` for a few steps may be a smoke test."""
    intended = alone and configs[0].steps <= MAX_SMOKE_STEPS
    if not intended and all(causes := list(map(untrainable.without_updates, configs))):
        key = untrainable.timing_keys(configs[0])[0]
        yield SettingError(("steps",), f"{causes[0]}. Raise steps, or lower params.{key}.")


def failing_draws(study: Study, shown: int) -> list[str]:
    """A warning if the environment cannot take its first step with some draws."""
    if not space.varies(study.template.tree.get("env")):
        return []
    drawn = study.template.sample(max(shown, MIN_TRIED_DRAWS), study.common.seed)
    tried = [(number, env) for number, one in enumerate(drawn, 1) for env in one.config.envs]
    causes = {tried[at][0]: cause for at, cause in first_step_errors([e for _, e in tried]).items()}
    if not causes:
        return []
    first = min(causes)
    values = study.template.searched_values(drawn[first - 1].config)
    own = ", ".join(f"{key}={value}" for key, value in values.items() if key.startswith("env"))
    return [
        f"The environment cannot start in draw{'s' * (len(causes) > 1)} "
        f"{', '.join(map(str, causes))} of {len(drawn)}, and each such draw costs a trial. "
        f"With {own} it raised {causes[first]}. Rule such values out with require, narrow the "
        "ranges, or tie the keys with same_as."
    ]


def _untrainable_errors(study: Study) -> Iterator[SettingError]:
    drawn = study.template.sample(1, study.common.seed)
    if not drawn and (cause := untrainable.oversized_batch(study.common)):
        yield SettingError(("params", "batch_size"), f"in every draw, {cause}. Raise buffer_size.")
    yield from no_update_errors([drawn[0].config if drawn else study.common])


def _time_limit_errors(study: Study) -> Iterator[SettingError]:
    """For a `TimeLimit` wrapper that is longer than the limit of the environment within it."""
    limits: dict[str, int | None] = {}
    errors: dict[KeyPath, str] = {}
    for path, env in (found for one in study.extremes for found in _environments(one.config)):
        for position, wrapper in enumerate(env.wrappers):
            asked = wrapper.kwargs.get("max_episode_steps")
            if not (wrapper.id.endswith("TimeLimit") and isinstance(asked, int | float)):
                continue
            within = env.model_copy(update={"wrappers": env.wrappers[:position]})
            if (key := within.model_dump_json()) not in limits:
                limits[key] = None
                with suppress(isolation.UserCodeFailed), isolation.within(MAX_SECONDS):
                    limits[key] = shortest_time_limit(within)
            if (limit := limits[key]) and asked > limit:
                errors.setdefault(
                    (*path, "wrappers", position),
                    f"can have no effect, as '{env.id}' ends its episodes after {limit:,} steps. "
                    f"For a registered id, write kwargs: {{max_episode_steps: {asked:.0f}}} in "
                    "its place.",
                )
    return starmap(SettingError, errors.items())


def _environments(config: TrainingConfig) -> Iterator[tuple[KeyPath, EnvConfig]]:
    for position, env in enumerate(config.envs):
        alone = config.tasks[position].env_config() if config.tasks else env
        yield ("env", position) if config.tasks else ("env",), alone
    if config.eval_env and config.eval_env != config.env:
        yield ("eval_env",), config.eval_env


def _environment_errors(study: Study, findings: Findings) -> list[SettingError]:
    """Runs the baseline's environments. An error that another version lacks is only a warning."""
    configs = [probed.config for probed in study.extremes]
    first = configs[-1] if study.baseline and study.baseline.built else configs[0]
    problems = _dry_run(first, configs, findings)
    fatal = any(problem.path == ("eval_env",) for problem in problems)
    if not problems or fatal or not space.varies(study.template.tree["env"]):
        return problems
    others = {str(config.env): config for config in configs if config.env != first.env}
    if all(_dry_run(one, configs, Findings()) for one in [*others.values()][: MAX_VERSIONS - 1]):
        return problems
    findings.warnings += [f"With some searched values, {one.message}" for one in problems]
    return []


def _dry_run(
    config: TrainingConfig, seen: Sequence[TrainingConfig], findings: Findings
) -> list[SettingError]:
    problems = []
    built_in = [one.params for one in seen if one.algorithm in ALGORITHMS]
    unscaled = bool(built_in) and not any(
        isinstance(params, LearnerParams) and params.normalize_observations for params in built_in
    )
    scoring, own = config.scoring, config.metrics or {}
    for path, env in _environments(config):
        trained_on = path[0] == "env"
        by_episodes = trained_on and not config.scored_by_evaluation
        needs = Requirements(
            episode_within=-(-config.steps // env.n_envs) if by_episodes else 0,
            success=config.eval_env in (None, env)
            and "success_rate" in (scoring.metric, *scoring.constrained),
            hindsight=trained_on and any(one.params.relabels_goals for one in seen),
            trained_on=trained_on,
            masks=config.first_env.action_mask is not False
            and any(learner_type(one.algorithm).takes_masks for one in seen),
            info_keys=tuple(dict.fromkeys(metric.info for metric in own.values())),
        )
        found: list[Finding] = []
        with suppress(isolation.UserCodeFailed), isolation.within(MAX_SECONDS):
            found = find_faults(env, needs)
        for kind, text in found:
            message = f"'{env.id}' {text}"
            if kind == "raised":
                problems.append(SettingError(path, f"the first step of '{env.id}' raised {text}"))
            elif kind == "refusal" and not config.whole_trainer:  # a trainer has its own rules
                problems.append(SettingError(path, message))
            elif kind == "metric":
                problems.append(SettingError(("metrics",), message))
            elif kind in ("note", "alike"):
                findings.notes.append(message)
            elif kind != "large":
                findings.warnings.append(message)
            elif unscaled and trained_on:
                findings.warnings.append(
                    f"{message}, from which a network learns badly. "
                    "Set params.normalize_observations: true."
                )
            findings.caveats += [CAVEATS[kind].format(env.id)] if kind in CAVEATS else []
            findings.repeatable &= kind != "unseeded"
    return problems
