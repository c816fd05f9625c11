"""What a new study must pass before it trains. One that has begun is never refused here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from trainables.algorithms import ALGORITHMS
from trainables.common import isolation
from trainables.common.settings import KeyPath, SettingError
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.faults import Finding, Requirements
from trainables.training.dry_run import find_faults, first_step_errors, shortest_time_limit
from tuner.space import space
from tuner.study.configs import untrainable
from tuner.study.study import Study

MAX_SECONDS = 90.0  # for one environment, whose play has shorter limits of its own
MAX_SMOKE_STEPS = 100
MIN_TRIED_DRAWS = 16
MAX_VERSIONS = 3  # of a searched environment, that are played in search of a sound one
CAVEATS = {
    "fixed seed": "Every seed played the same episodes of {}, so the interval leaves out the "
    "environment's chance.",
    "alike": "Different seeds gave the same episodes of {}, so the interval leaves out any chance "
    "that the environment should have.",
}


@dataclass
class Findings:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is worth knowing and may well be meant."""
    caveats: list[str] = field(default_factory=list)
    repeatable: bool = True


@dataclass(frozen=True)
class Vetted(Study):
    findings: Findings


def vetted(study: Study, warnings: list[str]) -> Vetted:
    """Raises `InputError` for a study whose result would be wrong."""
    findings = Findings(warnings)
    problems = [*_wasted(study), *_idle_time_limits(study)] or _played(study, findings)
    if problems:
        raise study.document.error(problems)
    own = {name: getattr(study, name) for name in Study.__dataclass_fields__}
    return Vetted(**own, findings=findings)


def findings_of(study: Study) -> Findings:
    return study.findings if isinstance(study, Vetted) else Findings()


def refusal_of_no_update(
    configs: Sequence[TrainingConfig], alone: bool = True
) -> Iterator[SettingError]:
    """What is trained `alone` may be a smoke test, or evaluate its starting weights."""
    meant = alone and (configs[0].start_from or configs[0].steps <= MAX_SMOKE_STEPS)
    if not meant and all(causes := list(map(untrainable.without_updates, configs))):
        cause = causes[0]
        yield SettingError(("steps",), f"{cause}. Raise steps, or lower params.learning_starts.")


def failing_draws(study: Study, shown: int) -> list[str]:
    """A warning if the environment cannot take its first step with some draws."""
    if not space.varies(study.template.tree["env"]):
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
        f"With {own} it raised {causes[first]}. Narrow the ranges, or tie the keys with same_as."
    ]


def _wasted(study: Study) -> Iterator[SettingError]:
    drawn = study.template.sample(1, study.common.seed)
    if not drawn and (cause := untrainable.oversized_batch(study.common)):
        yield SettingError(("params", "batch_size"), f"in every draw, {cause}. Raise buffer_size.")
    yield from refusal_of_no_update([drawn[0].config if drawn else study.common])


def _idle_time_limits(study: Study) -> Iterator[SettingError]:
    envs = {
        (path, env.model_dump_json()): env
        for probed in study.extremes
        for path, env in _environments(probed.config)
    }
    told = set()
    limits: dict[str, int | None] = {}
    for (path, _), env in envs.items():
        for position, wrapper in enumerate(env.wrappers):
            asked = wrapper.kwargs.get("max_episode_steps")
            if not (wrapper.id.endswith("TimeLimit") and isinstance(asked, int | float)):
                continue
            within = env.model_copy(update={"wrappers": env.wrappers[:position]})
            if (key := within.model_dump_json()) not in limits:
                with suppress(isolation.Unanswered), isolation.within(MAX_SECONDS):
                    limits[key] = shortest_time_limit(within)
            beneath = limits.get(key)
            if beneath and asked > beneath and (path, position) not in told:
                told.add((path, position))
                yield SettingError(
                    (*path, "wrappers", position),
                    f"can have no effect, as '{env.id}' ends its episodes after {beneath:,} steps. "
                    f"For a registered id, write kwargs: {{max_episode_steps: {asked:.0f}}} in "
                    "its place.",
                )


def _environments(config: TrainingConfig) -> Iterator[tuple[KeyPath, EnvConfig]]:
    for position, env in enumerate(config.envs):
        alone = config.tasks[position].env_config() if config.tasks else env
        yield ("env", position) if config.tasks else ("env",), alone
    if config.eval_env and config.eval_env != config.env:
        yield ("eval_env",), config.eval_env


def _played(study: Study, findings: Findings) -> list[SettingError]:
    """The baseline's environments. A fault that another version lacks costs only some trials."""
    configs = [probed.config for probed in study.extremes]
    first = configs[-1] if study.baseline and study.baseline.built else configs[0]
    problems = _play(first, configs, findings)
    fatal = any(problem.path == ("eval_env",) for problem in problems)
    if not problems or fatal or not space.varies(study.template.tree["env"]):
        return problems
    others = {str(config.env): config for config in configs if config.env != first.env}
    if all(_play(one, configs, Findings()) for one in [*others.values()][: MAX_VERSIONS - 1]):
        return problems
    findings.warnings += [f"With some searched values, {one.message}" for one in problems]
    return []


def _play(
    config: TrainingConfig, seen: Sequence[TrainingConfig], findings: Findings
) -> list[SettingError]:
    problems = []
    ours = [one.params for one in seen if one.algorithm in ALGORITHMS]
    unscaled = bool(ours) and not any(params.normalize_observations for params in ours)
    for path, env in _environments(config):
        found: list[Finding] = []
        with suppress(isolation.Unanswered), isolation.within(MAX_SECONDS):
            found = find_faults(env, _needs(config, env, seen, trained_on=path[0] == "env"))
        for kind, text in found:
            said = f"'{env.id}' {text}"
            if kind == "raised":
                problems.append(SettingError(path, f"the first step of '{env.id}' raised {text}"))
            elif kind == "refusal" and not config.whole_trainer:  # which reads it in its own way
                problems.append(SettingError(path, said))
            elif kind in ("note", "alike"):
                findings.notes.append(said)
            elif kind != "large":
                findings.warnings.append(said)
            elif unscaled and path[0] == "env":
                findings.warnings.append(
                    f"{said}, from which a network learns badly. "
                    "Set params.normalize_observations: true."
                )
            findings.caveats += [CAVEATS[kind].format(env.id)] if kind in CAVEATS else []
            findings.repeatable &= kind != "unseeded"
    return problems


def _needs(
    config: TrainingConfig, env: EnvConfig, seen: Sequence[TrainingConfig], trained_on: bool
) -> Requirements:
    evaluated_on = config.eval_env in (None, env)
    by_episodes = trained_on and not config.scored_by_evaluation
    return Requirements(
        episode_within=-(-config.steps // env.n_envs) if by_episodes else 0,
        success=evaluated_on and config.objective == "success_rate",
        hindsight=trained_on and any(one.params.hindsight for one in seen),
        trained_on=trained_on,
    )
