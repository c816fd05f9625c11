"""`tuner train`"""

from contextlib import closing, suppress
from typing import Annotated, Any

import typer

from tuner.cli import common
from tuner.cli.training import train_on
from tuner.errors import InputError
from tuner.report.summary import make_console
from tuner.results import files, journal
from tuner.results.record import StudyRecord

OF_THE_COMMAND = {"time_limit", "storage", "checkpoint_every", "wandb"}


def train(
    study: common.StudyArgument,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The first seed. By default, the study's.")
    ] = None,
    out: common.Out = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Train one configuration, without Ray: the baseline, if the study has distributions.

    Given the --out of the same training that was stopped, it goes on from its checkpoint.
    """
    answer = common.reserve_stdout(as_json)
    from tuner.report.progress import Notices
    from tuner.results.recorder import Recorder
    from tuner.study.load import load_study
    from tuner.study.plan import plan_training
    from tuner.study.study import as_written

    seeded = [] if seed is None else [f"seed={seed}"]
    loaded = load_study(study, [*(overrides or ()), *seeded])
    probed = loaded.baseline or loaded.template.baseline({})
    compile, warnings = plan_training(loaded, probed)
    notify = Notices(make_console(stderr=True))
    for warning in warnings:
        notify(warning)
    written = as_written(probed.config.model_copy(update={"compile": compile}))
    own = loaded.settings.model_dump(mode="json", include=OF_THE_COMMAND)
    if out is not None and journal.exists(out):
        with closing(Recorder.take(out)) as recorder:
            _refuse_if_another(recorder.record, written)
            train_on(recorder, own, answer, resumed=True, import_paths=loaded.import_paths)
    name = loaded.settings.name
    folder = files.new_study_folder(out, f"{name}-train")
    given = {key: value for key, value in own.items() if value is not None}
    with closing(
        Recorder.create(
            folder, {"name": name} | written | given, loaded.code_folders, None, loaded.sources
        )
    ) as new:
        train_on(new, {}, answer, resumed=False, import_paths=loaded.import_paths)


def _refuse_if_another(record: StudyRecord, written: dict[str, Any]) -> None:
    from trainables.config import TrainingConfig
    from tuner.study.space import unescape
    from tuner.study.study import as_written

    then = record.study
    if not record.is_search:  # written anew, since this version may have keys that the first lacked
        own = {key: value for key, value in then.items() if key in TrainingConfig.model_fields}
        with suppress(ValueError):
            then = as_written(TrainingConfig.model_validate(unescape(own)))
    differing = [key for key, value in written.items() if then.get(key) != value]
    if record.is_search or differing:
        what = "a search" if record.is_search else f"a training with other {', '.join(differing)}"
        raise InputError(
            f"{record.folder}: already holds {what}, and a study is never overwritten. "
            "Give --out a new folder."
        )
