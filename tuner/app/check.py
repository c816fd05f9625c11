"""`check`: validates a study, tries its environment and samples its search space."""

from collections.abc import Sequence

from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.script.config import ScriptConfig
from trainables.training.dry_run import build_trainer
from tuner.app.callbacks import OnText
from tuner.app.script_trials import first_score
from tuner.core.errors import InputError
from tuner.executors.sizing import local_node, size_trials
from tuner.study.checks.preflight import failing_draws
from tuner.study.load import load_study
from tuner.study.plan import Plan, plan_search, refuse_replay_too_large
from tuner.study.study import Study


def check_study(
    source: str, overrides: Sequence[str], samples: int, cluster: bool, seconds: float, warn: OnText
) -> tuple[Study, Plan, list[TrainingConfig]]:
    """With `cluster`, a replay buffer may be larger than this machine's memory.

    A script runs until its first score, for at most `seconds`.
    """
    study = load_study(source, overrides)
    if not (cluster or study.settings.storage):
        refuse_replay_too_large(study, study.extremes, ", or for other machines add --cluster")
    try:
        if study.extremes[-1].config.whole_trainer:
            build_trainer(study.extremes[-1].config)
    except SettingError as error:
        raise study.document.error([error]) from None
    plan, config = plan_search(study), study.common
    drawn = [probed.config for probed in study.template.sample(samples, config.seed)]
    for warning in (*plan.warnings, *failing_draws(study, samples)):
        warn(warning)
    if isinstance(config, ScriptConfig):
        study.findings.notes.insert(0, first_score(study, seconds, warn))
    try:
        size_trials([local_node(config.resources)], config.resources, plan.memory_bytes)
    except InputError as error:
        warn(f"This study is too large for this machine alone. {error}")
    return study, plan, drawn
