"""What `tuner confirm` is asked for: the study's own `confirm`, and what `--set` changes."""

from collections.abc import Sequence

from pydantic import ValidationError

from trainables.common.settings import Settings
from tuner.results.record import StudyRecord
from tuner.study.file.document import overridden
from tuner.study.file.problems import problems_of
from tuner.study.schema.confirm import ConfirmConfig
from tuner.study.schema.settings import Duration


class Request(Settings):
    confirm: ConfirmConfig
    time_limit: Duration | None = None

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        return "cannot be changed once a study has run. Set confirm or time_limit only."


def read_request(record: StudyRecord, overrides: Sequence[str]) -> Request:
    """The study's own time limit was for its `run`, and does not bind here."""
    data = {"confirm": dict(record.study.get("confirm") or {})}
    data["confirm"] |= record.confirmed_sizes() or {}  # never weaker evidence, unless asked
    document = overridden(record.folder / "study.yaml", data, overrides)
    try:
        return Request.model_validate(document.data)
    except ValidationError as error:
        raise document.error(problems_of(error)) from None
