"""`tuner train`"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from tuner.cli import common
from tuner.cli.options import Trust
from tuner.cli.training import train_on
from tuner.core.errors import InputError
from tuner.report.text.summary import make_console
from tuner.results import files, journal
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from tuner.study.study import Study

OF_THE_COMMAND = {"time_limit", "storage", "checkpoint_every", "wandb"}


def train(
    study: common.StudyArgument,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The first seed. By default, the study's.")
    ] = None,
    out: common.Out = None,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Train one configuration, without Ray: the baseline, if the study has distributions.

    Given the --out of the same training that was stopped, it goes on from its checkpoint.
    """
    answer, started = common.reserve_stdout(as_json), time.time()
    from trainables.common import file_use
    from tuner.study.load import load_study

    seeded = [] if seed is None else [f"seed={seed}"]
    file_use.watch()
    stored = read_record(out).study if out is not None and journal.exists(out) else None
    start_training(load_study(study, [*(overrides or ()), *seeded], stored), out, answer, started)


def start_training(
    loaded: "Study", out: Path | None, answer: Callable[[dict[str, Any]], None], started: float
) -> NoReturn:
    from tuner.engine.versioning import StudyCode
    from tuner.report.text.progress import Notices
    from tuner.results.recorder import Recorder
    from tuner.study.checks.preflight import findings_of
    from tuner.study.plan import plan_training
    from tuner.study.study import as_written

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
            train_on(
                recorder, StudyCode(recorder, notify, started), own, answer, loaded.code_folders
            )
    name = loaded.settings.name
    folder = files.new_study_folder(out, f"{name}-train")
    given = {key: value for key, value in own.items() if value is not None}
    study, repeatable = {"name": name} | written | given, findings_of(loaded).repeatable
    with closing(Recorder.create(folder, study, loaded.code_folders, repeatable=repeatable)) as new:
        code = StudyCode(new, notify, started)
        code.begin(loaded.import_paths, None)
        train_on(new, code, {}, answer, new=True)


def _refuse_if_another(record: StudyRecord, written: dict[str, Any]) -> None:
    from trainables.config import TrainingConfig
    from tuner.space.space import unescape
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
