"""`tuner confirm`"""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from tuner.cli import common
from tuner.cli.conducting import Address, Needs, Session, driving, one_a_node
from tuner.cli.options import Trust
from tuner.core import words
from tuner.core.addresses import is_dashboard
from tuner.core.errors import InputError, TunerError
from tuner.results.record import StudyRecord

if TYPE_CHECKING:
    from trainables.training.probe import Probed
    from tuner.executors.sizing import Sizing
    from tuner.results.recorder import Recorder


def confirm(
    folder: common.FolderArgument,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="How many leaders to retrain.")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Seeds to choose on, and as many more to publish."),
    ] = None,
    address: Address = None,
    overrides: common.Overrides = None,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Retrain a study's leaders on fresh seeds, or finish a confirmation that was stopped."""
    if address and is_dashboard(address):
        raise InputError(
            f"--address {address}: confirm runs on the head node, with --address auto."
        )
    from tuner.results.recorder import Recorder

    flags = [f"confirm.{key}={n}" for key, n in (("top", top), ("seeds", seeds)) if n is not None]
    with driving(as_json) as session, closing(Recorder.take(folder)) as recorder:
        if recorder.record.in_doubt:
            again = words.command("resume", folder)
            raise InputError(f"{folder}: its damaged journal left trials in doubt. First: {again}")
        if recorder.record.best() is None:
            raise TunerError(
                f"{folder}: no trial has a score that can win, so none can be confirmed."
            )
        _conduct(session, recorder, address, [*(overrides or ()), *flags])


def _conduct(session: Session, recorder: "Recorder", address: str | None, asked: list[str]) -> None:
    from tuner.core.clock import Clock
    from tuner.engine.confirm.confirmation import Confirmation
    from tuner.engine.confirm.request import read_request
    from tuner.engine.controller import StudyController
    from tuner.engine.versioning import StudyCode

    record = recorder.record
    request = read_request(record, asked)
    code = StudyCode(recorder, session.warn, session.started)
    code.restore()
    with code.loading():
        probed = _probe_leaders(record, request.confirm.top)
    code.verify(probed[0].config)

    def begin(sizing: "Sizing") -> StudyController:
        recorder.reopen()
        code.save()
        clock = Clock(session.started, request.time_limit or float("inf"))
        confirmation = Confirmation(
            request.confirm, recorder, clock, sizing.max_concurrent, session.notify
        )
        plan = record.confirmation
        if plan is None or plan.concluded or any(one.startswith("confirm") for one in asked):
            confirmation.begin(record.full_trials, after_a_search=False)
        else:
            session.notify("Going on with the confirmation that was stopped.")
        controller = StudyController(recorder, clock, session.notify, None, confirmation)
        controller.code = code
        return controller

    memory_bytes = max(one.memory_bytes for one in probed)
    places = (record.study.get("storage"), code.import_paths)
    config = probed[0].config
    needs = Needs(config.resources, memory_bytes, *places, one_a_node(config))
    session.conduct(recorder, address, needs, begin)


def _probe_leaders(record: StudyRecord, top: int | None) -> list["Probed"]:
    """Builds their environments, so that code which has gone missing is found out before Ray."""
    from trainables.common.settings import SettingError
    from trainables.config import TrainingConfig
    from trainables.training.probe import probe
    from tuner.space.space import unescape
    from tuner.study.schema.confirm import MAX_TOP

    leaders = record.best_trials()
    chosen = leaders[: top or MAX_TOP] + [t for t in leaders if t.origin == "baseline"]
    configs = [TrainingConfig.model_validate(unescape(t.config) | {"seeds": 1}) for t in chosen]
    try:
        return [probe(config) for config in configs]
    except SettingError as error:
        raise InputError(f"{record.folder}: cannot be trained here. {error}") from None
