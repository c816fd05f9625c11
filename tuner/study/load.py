"""Loads a study file, and reports all of its errors before anything is trained."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from trainables.common.code_paths import set_import_paths
from trainables.common.isolation import UserCodeFailed
from trainables.common.settings import SettingError, suggest
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.training.probe import Probed, check_actions, probe, spaces_of
from tuner.core.errors import InputError
from tuner.core.key_paths import value_at
from tuner.results import trust
from tuner.space import space, ties
from tuner.study.checks.env_versions import (
    is_scored_during_a_curriculum,
    shared_eval_env,
    shared_score_ranges,
    unfair_option_errors,
)
from tuner.study.checks.preflight import checked
from tuner.study.checks.unused_keys import unused_dimensions
from tuner.study.configs import algorithm_choice
from tuner.study.configs.baseline import nest
from tuner.study.configs.template import Template, changes_the_task
from tuner.study.configs.warm_start import WarmStart, read_warm_start
from tuner.study.file.bundled import bundled_studies
from tuner.study.file.document import Document, read_document
from tuner.study.file.problems import problems_of
from tuner.study.inputs.discovery import module_folders
from tuner.study.inputs.sources import resolve_sources
from tuner.study.schema.settings import SearchSettings
from tuner.study.study import Study

T = TypeVar("T")
SEARCHABLE = ("env", "params")
EVAL = "eval_return"


def load_study(
    name: str, overrides: Sequence[str] = (), stored: dict[str, Any] | None = None
) -> Study:
    """`stored` is the study of a folder being resumed, whose adjustments are kept as they were."""
    document = read_document(find_study(name), overrides, lenient=True)
    trust.require_for_imports(document.data, _import_paths(document))
    study, warnings = study_of(document, _import_paths(document)), []
    data = deepcopy(document.data)  # adjusted below, and then validated again
    for path, warning in unused_dimensions(study):
        if stored is None or value_at(stored, path) != value_at(data, path):
            owner = value_at(data, path[:-1])
            if isinstance(owner, dict):
                del owner[path[-1]]
                warnings.append(warning)
    for position, scale in shared_score_ranges(study):
        if stored is None or value_at(stored, ("env", position, "score_range")):
            data["env"][position] = data["env"][position] | scale
    if data != document.data:
        study = _revalidated(study, data)
    written = study
    if (stored is None or stored.get("eval_env")) and (version := shared_eval_env(study, stored)):
        with suppress(InputError):  # as for a trainer that cannot act
            study = _revalidated(study, data | {"eval_env": version[0]})
            warnings.append(
                f"Every trial is scored by {study.common.objective} with the baseline's "
                f"{', '.join(version[1])}, so that the easiest version cannot win. "
                "For another version, give eval_env."
            )
    may_change = "objective" not in data and (stored is None or stored.get("objective") == EVAL)
    if may_change and any(is_scored_during_a_curriculum(one.config) for one in study.extremes):
        with suppress(InputError):  # a trainer that cannot act keeps its training returns
            study = _revalidated(study, data | {"objective": EVAL})
    if stored is not None:
        return study
    if problems := list(unfair_option_errors(study, written)):
        raise study.document.error(problems)
    return checked(study, warnings)


def _revalidated(study: Study, data: dict[str, Any]) -> Study:
    return study_of(replace(study.document, data=data), study.import_paths)


def study_of(
    document: Document, import_paths: list[Path], earlier: WarmStart | None = None
) -> Study:
    """Validates `document`. `earlier` replaces the folders that `warm_start` names."""
    problems: list[SettingError] = []
    data = {
        key: value for key, value in document.data.items() if not _is_ignored_key(document, key)
    }
    training_keys = TrainingConfig.model_fields.keys() - SearchSettings.model_fields.keys()
    own = {"name": document.path.stem} | {k: v for k, v in data.items() if k not in training_keys}
    settings = _attempt(lambda: SearchSettings.model_validate(own), problems)
    if settings is None:  # continue with the valid keys, to report their problems too
        invalid = {problem.path[0] for problem in problems if problem.path}
        valid = {"name": "study"} | {key: own[key] for key in own if key not in invalid}
        settings = _attempt(lambda: SearchSettings.model_validate(valid), [])
    settings_problems = len(problems)
    set_import_paths(import_paths)

    template = _template(document, training_keys, problems)
    if settings:
        template.prober.max_seconds = settings.seconds_to_build
    extremes = _extremes(template, problems)
    if problems and not extremes and not any(isinstance(one, UserCodeFailed) for one in problems):
        problems += _env_problems(template, problems)
    baseline = None
    if settings and settings.baseline is not None and len(problems) == settings_problems:
        baseline = _baseline(template, settings.baseline, problems)
    if settings:
        problems += settings.search.problems(template.tree)
    if settings and not problems and earlier is None:
        folders, beside = settings.warm_start, document.path.resolve().parent
        earlier = _attempt(lambda: read_warm_start(folders, beside, template.locate), problems)
    if settings:
        problems += settings.missing_extras()
    if problems or document.parsed.faults or not settings or not earlier:
        raise document.error(problems)
    extremes += [baseline] if baseline and baseline.built else []
    written = {key: data.get(key) for key in template.tree}
    code_dirs = _code_folders(extremes, import_paths)
    return Study(
        settings, template, baseline, extremes, written, import_paths, code_dirs, earlier, document
    )


def find_study(name: str) -> Path:
    path, bundled = Path(name).expanduser(), bundled_studies()
    if path.exists() and not path.is_dir():
        return path
    if name in bundled:
        return bundled[name]
    if path.is_dir():
        raise InputError(f"{name}: is a folder. Name a study file, such as {path / 'best.yaml'}.")
    fix = suggest(path.stem, bundled)
    raise InputError(f"{name}: no such file, and no bundled study has that name. {fix}")


def _is_ignored_key(document: Document, key: str) -> bool:
    """Whether a top-level key is only there for an editor, or to hold YAML anchors."""
    known = [*TrainingConfig.model_fields, *SearchSettings.model_fields]
    holds_anchors = key in document.parsed.anchors and not get_close_matches(key, known, cutoff=0.8)
    return holds_anchors or key == "$schema"


def _env_problems(template: Template, known: list[SettingError]) -> list[SettingError]:
    """The environment's own problems, when an error in another key kept it from being built."""
    found: list[SettingError] = []
    if not any(problem.path[:1] == ("env",) for problem in known):
        given = space.realise(template.tree["env"], {})
        algorithm = str(template.fixed.get("algorithm")).lower()
        with suppress(ValidationError):
            env = EnvConfig.model_validate(given)
            _attempt(lambda: check_actions(algorithm, env, spaces_of(env)), found)
    return found


def _attempt(build: Callable[[], T], problems: list[SettingError]) -> T | None:
    try:
        return build()
    except ValidationError as error:
        problems += problems_of(error)
    except SettingError as error:
        problems.append(error)
    return None


def _import_paths(document: Document) -> list[Path]:
    beside, given = document.path.resolve().parent, document.data.get("import_path")
    listed = given if isinstance(given, list) else [given]
    named = [(beside / path).resolve() for path in listed if isinstance(path, str)]
    return [*named, beside, Path.cwd()]


def _template(document: Document, keys: set[str], problems: list[SettingError]) -> Template:
    fixed: dict[str, Any] = {}
    tree: dict[str, Any] = {}
    for key in (key for key in document.data if key in keys):
        parsed = space.parse(document.data[key], (key,), problems)
        if key in SEARCHABLE or (key == "eval_env" and _has_only_ties(parsed)):
            tree[key] = {} if parsed is None and key == "params" else parsed
            continue
        if key == "algorithm" and isinstance(parsed, space.Choice):
            tree = {"params": {}} | tree | {key: algorithm_choice.in_long_form(parsed, problems)}
            continue
        if space.varies(parsed):
            fix = "only algorithm, env and params can be searched. Give a plain value."
            problems.append(SettingError((key,), fix))
        fixed[key] = space.realise(parsed, {})
    if bad_ties := list(ties.problems(tree)):
        raise document.error(problems + bad_ties)
    if (fixed | tree).get("eval_env") is not None and changes_the_task(tree):
        fixed.setdefault("objective", EVAL)  # training returns would favour easy settings
    return Template(resolve_sources(fixed, document.path.resolve().parent, problems), tree)


def _has_only_ties(parsed: Any) -> bool:
    return space.varies(parsed) and not space.is_searched(parsed)


def _extremes(template: Template, problems: list[SettingError]) -> list[Probed]:
    """Validates every extreme of the space. A bad value is reported once, not at each extreme."""
    reported = {problem.path for problem in problems}
    searched = set(space.searched_keys(template.tree))
    extremes = []
    for point in ({}, *space.corners(template.tree)):
        found: list[SettingError] = []
        values = space.realise(template.tree, point)
        probed = _attempt(lambda: template.configure(values), found)  # noqa: B023
        if probed and probed.built:
            extremes.append(probed)
        for problem in found:
            problem.path = algorithm_choice.path_in_file(template.tree, point, problem.path)
            if not any(path[: len(problem.path)] == problem.path for path in reported):
                reported.add(problem.path)
                hint = " Every value that can be drawn must be legal."
                drawn = problem.path in searched and problem.message.startswith("must")
                problems.append(type(problem)(problem.path, problem.message + hint * drawn))
    return extremes


def _baseline(
    template: Template, given: dict[str, Any], problems: list[SettingError]
) -> Probed | None:
    found: list[SettingError] = []
    plain = {key: space.parse(value, ("params", key), found) for key, value in given.items()}
    for key in (key for key, value in plain.items() if space.is_searched(value)):
        found.append(SettingError(("params", key), "must be a plain value, not a distribution."))
    baseline = None
    if not found:
        baseline = _attempt(lambda: template.baseline(nest(plain)), found)
    for problem in found:
        path = problem.path[1:] if problem.path[0] == "params" else problem.path
        problems.append(SettingError(("baseline", *path), problem.message))
    return baseline


def _code_folders(configs: list[Probed], folders: list[Path]) -> list[Path]:
    probe(configs[0].config)  # imports the modules again, if the probing process has crashed
    homes = module_folders({module for probed in configs for module in _modules(probed.config)})
    return list(dict.fromkeys(folder for folder in folders if folder in homes))


def _modules(config: TrainingConfig) -> Iterator[str]:
    envs = [env for env in (*config.envs, config.eval_env) if env]
    named = [config.algorithm, config.prefill and config.prefill.expert]
    named += [name for env in envs for name in (env.id, env.others)]
    names = [name.rpartition(":")[0] for name in named if name]
    names += [wrapper.id for env in envs for wrapper in env.wrappers]
    return (name.replace(":", ".").partition(".")[0] for name in names if name)
