"""Rebuilds the lost events of requests, from the answers in their files."""

from collections.abc import Container
from pathlib import Path

from tuner.results import events, requests
from tuner.results.events import Command, Request
from tuner.results.record import StudyRecord


class LostRequests:
    def __init__(self, folder: Path, journalled: Container[int]) -> None:
        """`journalled` has the numbers of the requests whose lines are intact."""
        self._lost: list[Request] = [
            one.request | {"trial": one.answer.trial}
            for one in requests.read_all(folder, but=journalled)
            if one.answer and not one.answer.refused
        ]

    def of(self, command: Command) -> list[Request]:
        return [request for request in self._lost if request["command"] == command]

    def stop_of(self, trial: events.Key) -> events.Ended | None:
        request = next((one for one in self.of("stop") if one["trial"] == trial), None)
        return request and events.Ended(trial, "pruned", requests.STOPPED, request=request)

    def mark_if_enqueued(self, record: StudyRecord, added: events.TrialAdded) -> None:
        for request in (one for one in self.of("enqueue") if one["trial"] == added.run):
            from tuner.space import placing  # which import NumPy
            from tuner.space.plain import unescape

            added.origin, added.request = "enqueued", request
            tree, config = placing.tree_of(record.study), unescape(added.config)
            added.point = placing.point_of(tree, config)
