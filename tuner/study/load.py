"""Loads a study file, and reports all of its errors before anything is trained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainables.common.code_paths import set_import_paths
from trainables.common.isolation import UserCodeFailed
from trainables.common.settings import SettingError, install, listed, suggest
from trainables.envs.config import EnvConfig
from trainables.script.config import ScriptConfig, is_script
from trainables.training.probe import Probed, check_actions, probe, spaces_of
from tuner.core.clock import MIN_STEP_TIMEOUT, TIMES_WHEN_SLOW
from tuner.core.errors import InputError
from tuner.core.key_paths import value_at
from tuner.results import trust
from tuner.space import comparisons, space, ties
from tuner.study.checks import env_versions
from tuner.study.checks.preflight import checked
from tuner.study.checks.unused_keys import unused_dimensions
from tuner.study.configs import algorithm_choice
from tuner.study.configs.baseline import nest
from tuner.study.configs.required import Required
from tuner.study.configs.template import Template, changes_the_task
from tuner.study.configs.warm_start import WarmStart, read_warm_start
from tuner.study.file.bundled import bundled_studies
from tuner.study.file.document import Document, read_document
from tuner.study.file.problems import problems_of
from tuner.study.inputs.discovery import module_folders
from tuner.study.inputs.sources import resolve_sources
from tuner.study.schema.settings import SearchSettings
from tuner.study.study import Study

TRAINING_KEYS = ScriptConfig.model_fields.keys() - SearchSettings.model_fields.keys()
SEARCHABLE = ("env", "params")
EVAL = "eval_return"


def load_study(
    name: str, overrides: Sequence[str] = (), stored: dict[str, Any] | None = None
) -> Study:
    """`stored` is the study of a folder being resumed, whose adjustments are kept as they were."""
    document = read_document(find_study(name), overrides, lenient=True)
    trust.require_for_imports(document.data, _import_paths(document))
    study, warnings = study_of(document, _import_paths(document)), list[str]()
    if is_script(document.data):
        return checked(study, warnings) if stored is None else study
    data = deepcopy(document.data)  # adjusted below, and then validated again
    for path, warning in unused_dimensions(study):
        if stored is None or value_at(stored, path) != value_at(data, path):
            owner = value_at(data, path[:-1])
            if isinstance(owner, dict):
                del owner[path[-1]]
                warnings.append(warning)
    for position, scale in env_versions.shared_score_ranges(study):
        if stored is None or value_at(stored, ("env", position, "score_range")):
            data["env"][position] = data["env"][position] | scale
    if data != document.data:
        study = _revalidated(study, data)
    written = study
    may_add = stored is None or stored.get("eval_env")
    if may_add and (version := env_versions.shared_eval_env(study, stored)):
        with suppress(InputError):  # as for a trainer that cannot act
            study = _revalidated(study, data | {"eval_env": version[0]})
            warnings.append(
                f"Every trial is scored by {study.objective.metric} with the baseline's "
                f"{', '.join(version[1])}, so that the easiest version cannot win. "
                "For another version, give eval_env."
            )
    may_change = "objective" not in data and (stored is None or stored.get("objective") == EVAL)
    if may_change and env_versions.is_scored_during_a_curriculum(study.extremes):
        with suppress(InputError):  # a trainer that cannot act keeps its training returns
            study = _revalidated(study, data | {"objective": EVAL})
    if stored is not None:
        return study
    if problems := list(env_versions.unfair_option_errors(study, written)):
        raise study.document.error(problems)
    return checked(study, warnings)


def _revalidated(study: Study, data: dict[str, Any]) -> Study:
    return study_of(replace(study.document, data=data), study.import_paths)


def study_of(
    document: Document, import_paths: list[Path], earlier: WarmStart | None = None
) -> Study:
    """Validates `document`. `earlier` replaces the folders that `warm_start` names."""
    problems: list[SettingError] = []
    settings = _search_settings(document, problems)
    settings_problems = len(problems)
    set_import_paths(import_paths)

    template = _with_require(_template(document, problems), settings, document, problems)
    patience = TIMES_WHEN_SLOW * (settings.step_timeout or MIN_STEP_TIMEOUT)
    template.prober.max_seconds = min(patience, settings.time_limit or patience)
    extremes = _extremes(template, problems)
    if extremes and template.required:
        problems += template.required.unusable_keys([one.config.as_study() for one in extremes])
    if problems and not extremes and not is_script(document.data):
        _check_env_alone(template, problems)
    baseline = None
    if settings.baseline is not None and len(problems) == settings_problems:
        baseline = _baseline(template, settings.baseline, problems)
    problems += settings.search.problems(template.tree)
    if not problems and earlier is None:
        with _collect(problems):
            earlier = read_warm_start(settings.warm_start, document.folder, template.locate)
    if settings.wandb and not find_spec("wandb"):
        problems.append(SettingError(("wandb",), f"needs an extra: {install('wandb')}"))
    if problems or document.parsed.faults or not earlier:
        raise document.error(problems)
    extremes += [baseline] if baseline and baseline.built else []
    code_folders = _code_folders(extremes, import_paths)
    return Study(
        settings, template, baseline, extremes, import_paths, code_folders, earlier, document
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


@contextmanager
def _collect(problems: list[SettingError]) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems += problems_of(error)
    except SettingError as error:
        problems.append(error)


def _search_settings(document: Document, problems: list[SettingError]) -> SearchSettings:
    """An invalid key takes its default, so that the problems of the others are reported too."""
    known = [*TRAINING_KEYS, *SearchSettings.model_fields]
    anchors = {key for key in document.parsed.anchors if not get_close_matches(key, known, 1, 0.8)}
    given: dict[str, Any] = {"name": document.path.stem}
    for key, value in document.data.items():
        if key not in TRAINING_KEYS | anchors and not key.startswith(("x-", "$schema")):
            given[key] = value
    with _collect(problems):
        return SearchSettings.model_validate(given)
    invalid = {problem.path[0] for problem in problems}
    valid = {key: value for key, value in given.items() if key not in invalid}
    return SearchSettings.model_validate({"name": "study"} | valid)


def _check_env_alone(template: Template, problems: list[SettingError]) -> None:
    """Adds the environment's problems, when an error in another key kept it from being built."""
    if not any(one.path[:1] == ("env",) or isinstance(one, UserCodeFailed) for one in problems):
        with _collect(problems), suppress(ValidationError):
            middle = template.allowed({})
            env = EnvConfig.model_validate(space.realise(template.tree["env"], middle))
            check_actions(str(template.fixed.get("algorithm")).lower(), env, spaces_of(env))


def _import_paths(document: Document) -> list[Path]:
    given = listed(document.data.get("import_path"))
    named = [(document.folder / path).resolve() for path in given if isinstance(path, str)]
    return [*named, document.folder, Path.cwd()]


def _template(document: Document, problems: list[SettingError]) -> Template:
    fixed: dict[str, Any] = {}
    tree: dict[str, Any] = {}
    for key in (key for key in document.data if key in TRAINING_KEYS):
        if key == "metrics" and isinstance(names := document.data[key], dict):
            for name in names.keys() & space.KINDS:
                fix = f"is a word of the search space. Use another name, such as my_{name}."
                raise document.error([*problems, SettingError((key, name), fix)])
        parsed = space.parse(document.data[key], (key,), problems)
        has_only_ties = space.varies(parsed) and not space.is_searched(parsed)
        if key in SEARCHABLE or (key == "eval_env" and has_only_ties):
            tree[key] = {} if parsed is None and key == "params" else parsed
        elif key == "algorithm" and isinstance(parsed, space.Choice):
            tree = {"params": {}} | tree | {key: algorithm_choice.in_long_form(parsed, problems)}
        else:
            fixed[key] = space.realise(parsed, {})
            if space.varies(parsed):
                fix = "only algorithm, env and params can be searched. Give a plain value."
                problems.append(SettingError((key,), fix))
    if bad_ties := list(ties.problems(tree)):
        raise document.error(problems + bad_ties)
    if (fixed | tree).get("eval_env") is not None and changes_the_task(tree):
        fixed.setdefault("objective", EVAL)  # training returns would favour easy settings
    return Template(resolve_sources(fixed, document.folder, problems), tree)


def _with_require(
    template: Template, settings: SearchSettings, document: Document, problems: list[SettingError]
) -> Template:
    """Raises at once for a fault in `require`, without which the environment might not start."""
    parsed, found = list[comparisons.Comparison](), list[SettingError]()
    for position, text in enumerate(settings.require):
        with _collect(found):
            parsed += comparisons.parse(text, position)
    template = replace(template, required=Required(parsed))
    try:
        template.allowed({})
    except comparisons.Broken as broken:
        fix = "Widen the ranges, or to make two keys equal use same_as."
        cause = f"holds nowhere in the space, as far as draws show. In the last, {broken.message}"
        message = f"{cause} {fix}" if space.is_searched(template.tree) else broken.message
        found.append(SettingError(broken.path, message))
    if found:
        raise document.error(problems + found)
    return template


def _extremes(template: Template, problems: list[SettingError]) -> list[Probed]:
    """Validates every extreme of the space. A bad value is reported once, not at each extreme."""
    reported = {problem.path for problem in problems}
    searched = set(space.searched_keys(template.tree))
    extremes = []
    for point in (template.allowed({}), *template.corners(template.tree)):
        found: list[SettingError] = []
        with _collect(found):
            extremes.append(template.configure(space.realise(template.tree, point)))
        for problem in found:
            problem.path = algorithm_choice.path_in_file(template.tree, point, problem.path)
            if not any(path[: len(problem.path)] == problem.path for path in reported):
                reported.add(problem.path)
                hint = " Every value that can be drawn must be legal."
                drawn = problem.path in searched and problem.message.startswith("must")
                problems.append(type(problem)(problem.path, problem.message + hint * drawn))
    return [probed for probed in extremes if probed.built]


def _baseline(
    template: Template, given: dict[str, Any], problems: list[SettingError]
) -> Probed | None:
    found: list[SettingError] = []
    plain = {key: space.parse(value, ("params", key), found) for key, value in given.items()}
    for key in (key for key, value in plain.items() if space.is_searched(value)):
        found.append(SettingError(("params", key), "must be a plain value, not a distribution."))
    if not found:
        with _collect(found):
            return template.baseline(nest(plain, template.tree.get("params")))
    for problem in found:
        path = problem.path[1:] if problem.path[:1] == ("params",) else problem.path
        if isinstance(problem, comparisons.Broken):
            path, problem.message = (), f"breaks require: {problem.message} Give other values."
        problems.append(SettingError(("baseline", *path), problem.message))
    return None


def _code_folders(configs: list[Probed], folders: list[Path]) -> list[Path]:
    if isinstance(configs[0].config, ScriptConfig):
        return folders[:1]  # where the command starts
    probe(configs[0].config)  # imports the modules again, if the probing process has crashed
    names = (name for name, _ in trust.calls_in([one.config.as_study() for one in configs]))
    homes = module_folders({name.replace(":", ".").partition(".")[0] for name in names})
    return list(dict.fromkeys(folder for folder in folders if folder in homes))
