"""`ablate`: puts the winner's changes back to the baseline's values one at a time."""

from contextlib import closing
from pathlib import Path

from trainables.training.probe import Probed
from tuner.app.outcome import Outcome
from tuner.app.session import Needs, Session
from tuner.core import words
from tuner.core.errors import InputError, TunerError
from tuner.engine.ablate.changes import changes_of
from tuner.engine.ablate.controller import AblationController, planned
from tuner.engine.versioning import StudyCode
from tuner.executors.base import Executor
from tuner.results.record import StudyRecord
from tuner.results.recorder import Recorder
from tuner.results.trial_record import UNFINISHED, TrialRecord
from tuner.study.plan import Plan
from tuner.study.reload import reload_study

DEFAULT_SEEDS = 5


def ablate(session: Session, folder: Path, seeds: int | None = None) -> Outcome:
    """Continues an ablation that was stopped, and with more `seeds` adds to a finished one."""
    with session.isolating(), closing(Recorder.take(folder)) as recorder:
        record, display = recorder.record, session.display
        winner, earlier = _winner(record), record.ablations.plan
        begun = len(earlier.seeds) if earlier and earlier.trial == winner.id else 0
        if seeds is not None and seeds < begun and record.ablation:
            raise InputError(f"--seeds: {begun} have been run, and all count. Give that or more.")
        seeds = seeds or begun or DEFAULT_SEEDS
        if record.ablation and len(record.ablation["seeds"]) == seeds == begun:
            return Outcome(record)
        code = StudyCode(recorder, display.warn, session.started)
        code.restore()
        with code.loading():
            study, plan = reload_study(record, {}, code.import_paths)
            found = list(changes_of(record, study, winner))
        changes = [change for change, _ in found]
        if not any(probed for _, probed in found):
            causes = "".join(f" {one['key']}: {one['problem']}" for one in changes)
            raise TunerError(f"{folder}: the winner has no change to put back by itself.{causes}")
        code.verify(study.common)

        def begin(_: Executor) -> AblationController:
            recorder.write(planned(record, winner, changes, seeds))
            code.save()
            left = sum(run.state in UNFINISHED for run in record.ablations.planned())
            display.say(
                f"Ablating trial {winner.id}: {words.counted(len(changes), 'change')} on {seeds} "
                f"fresh seeds, with {words.counted(left, 'run')} to go."
            )
            return AblationController(recorder, display.notify, session.stops, code)

        sizes: list[Plan | Probed] = [plan, *(probed for _, probed in found if probed)]
        needs = Needs(
            study.common,
            max(one.memory_bytes for one in sizes),
            study.settings.storage,
            study.settings.step_timeout,
            max(one.gpu_bytes for one in sizes),
            study.settings.max_concurrent,
        )
        return session.drive(recorder, needs, begin)


def _winner(record: StudyRecord) -> TrialRecord:
    folder, best = record.folder, record.best()
    if not record.is_search:
        raise InputError(f"{folder}: holds one training. Only a search's winner can be ablated.")
    if record.in_doubt:
        again = record.resume_command()
        raise InputError(f"{folder}: its damaged journal left trials in doubt. First: {again}")
    if best is None:
        raise TunerError(f"{folder}: no trial has a valid score, so there is no winner to ablate.")
    if best.origin == "baseline":
        raise TunerError(f"{folder}: the baseline is the winner, so there is no change to ablate.")
    return best
