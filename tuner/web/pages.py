"""The screens: the list of studies, a study, a trial, and studies side by side."""

import hashlib
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, abort, request

from tuner.app.show import find_run
from tuner.report.analysis.outcome import Outcome
from tuner.report.compare import comparison
from tuner.report.page import chart_data
from tuner.results import dashboard, files, growth
from tuner.results.record import StudyRecord
from tuner.web import forms, sampling, study_list
from tuner.web.analysis import Analysis
from tuner.web.rendering import html
from tuner.web.studies import Studies
from tuner.web.trial_data import trial_data
from tuner.web.trial_table import columns_of, trial_table
from tuner.web.videos import Videos, has_weights

MAX_RUNNING_SHOWN = 24


def page_routes(studies: Studies, videos: Videos) -> Blueprint:
    routes = Blueprint("pages", __name__)

    @routes.get("/")
    def index() -> Response:
        rows = list(map(study_list.row_of, studies.all()))
        context = {"root": studies.root, "every": rows}
        return _unless_unchanged(
            [(row.name, row.version, row.problem) for row in rows],
            "studies.html",
            lambda: ({}, context | {"rows": study_list.listed(rows, request.args)}),
        )

    @routes.get("study")
    def study() -> Response:
        found = studies.named(request.args["dir"])
        (record, version), is_refresh = found.read(), bool(request.if_none_match)
        analysis = found.analyst.latest(record, renew=is_refresh)  # the first view comes first
        return _unless_unchanged(
            [version, analysis and analysis.made, dashboard.address_of(record)],
            "study.html",
            lambda: _study(record, analysis),
        )

    @routes.get("trial")
    def trial() -> Response:
        found = studies.named(request.args["dir"])
        record, version = found.read()
        run = find_run(record, request.args["id"])
        video = {"recorded": videos.path(record, run).exists()}
        video["possible"] = has_weights(record, run)

        def content() -> tuple[dict[str, Any], dict[str, Any]]:
            outcome = Outcome(record)
            context = {"outcome": outcome, "record": record, "run": run, "video": video}
            context |= {"forms": forms, "config": files.to_yaml(run.config)}
            return trial_data(outcome, run, found.reports(run.key)), context

        return _unless_unchanged([version, video], "trial.html", content)

    @routes.get("facts")
    def facts() -> list[tuple[str, str]]:
        """For the card that a chart shows of the trial under the pointer."""
        record, _ = studies.named(request.args["dir"]).read()
        run = find_run(record, request.args["id"])
        return [(one.name, one.cell(run)) for one in columns_of(Outcome(record))[:-1]]

    @routes.get("compare")
    def compare() -> Response:
        names = list(dict.fromkeys(request.args.getlist("dir")))
        if len(names) < 2:
            abort(400, "Tick two studies or more to compare them.")
        records, versions = zip(*(studies.named(name).read() for name in names), strict=True)

        def content() -> tuple[dict[str, Any], dict[str, Any]]:
            outcomes = comparison.outcomes_of(records)
            data = chart_data.comparison_data(outcomes)
            data["progress"] = [sampling.thinned_progress(one, ()) for one in data["progress"]]
            return data, {"outcomes": outcomes, "table": comparison.table(outcomes), "names": names}

        return _unless_unchanged(versions, "comparison.html", content)

    return routes


def _study(record: StudyRecord, analysis: Analysis | None) -> tuple[dict[str, Any], dict[str, Any]]:
    outcome = Outcome(record)
    for slow in ("parameters", "stages", "importance", "tradeoffs"):
        setattr(outcome, slow, getattr(analysis.outcome, slow) if analysis else [])
    running = [run for run in record.all_runs if run.state == "running"]
    picked = [one for one in request.args.getlist("pick", int) if 0 <= one < len(record.trials)]
    shown = running[:MAX_RUNNING_SHOWN]
    drawn = sampling.drawn_trials(outcome, [*picked, *(run.id for run in shown if run.of is None)])
    data = chart_data.trial_data(outcome, drawn) | (analysis.data if analysis else {})
    data["progress"] = [sampling.thinned_progress(one, drawn) for one in data["progress"]]
    return data | {"picked": picked, "pending": analysis is None}, {
        "outcome": outcome,
        "record": record,
        "table": trial_table(outcome, request.args, analysis),
        "running": shown,
        "more_running": len(running) - len(shown),
        "drawn": len(drawn),
        "resumable": record.state == "interrupted" or _has_requests_to_act_on(record),
        "dashboard": dashboard.address_of(record),
        "forms": forms,
    }


def _has_requests_to_act_on(record: StudyRecord) -> bool:
    return record.state != "running" and bool(record.requests) and growth.has_work(record, {})


def _unless_unchanged(
    state: object, template: str, content: Callable[[], tuple[dict[str, Any], dict[str, Any]]]
) -> Response:
    """`content` gives the charts' data and the template's context, which depend only on `state`."""
    etag = hashlib.sha256(ascii([state, sorted(request.args.lists())]).encode()).hexdigest()
    if etag in request.if_none_match:
        return Response(status=304)
    data, context = content()
    return Response(html(template, data, etag=etag, **context), headers={"ETag": f'"{etag}"'})
