"""What the buttons do. Each calls the function of the command that does the same."""

from pathlib import Path

from flask import Blueprint, Response, abort, request, send_file

from tuner.app.callbacks import ignore
from tuner.app.edit import edit
from tuner.app.enqueue import enqueue
from tuner.app.export import Format, export_study
from tuner.app.policies import PolicyChoice
from tuner.app.show import find_run
from tuner.app.steering import Receipt
from tuner.app.stop import stop_study, stop_trial
from tuner.core import words
from tuner.results import files
from tuner.results.growth import LIMITS
from tuner.web.studies import Studies
from tuner.web.videos import Videos


def action_routes(studies: Studies, videos: Videos) -> Blueprint:
    routes = Blueprint("actions", __name__)

    def folder() -> Path:
        return studies.named(request.args["dir"]).folder

    def answer(receipt: Receipt) -> dict[str, str]:
        then = f"\nNext: {words.command('resume', folder())}" if receipt.resumable else ""
        return {"message": receipt.message + then}

    @routes.post("stop-trial")
    def stop_one_trial() -> dict[str, str]:
        if (trial := request.args.get("id", type=int)) is None:
            abort(400, "Name a trial by its number.")
        return answer(stop_trial(folder(), trial))

    @routes.post("enqueue")
    def enqueue_a_trial() -> dict[str, str]:
        return answer(enqueue(folder(), _settings()))

    @routes.post("edit")
    def edit_the_study() -> dict[str, str]:
        return answer(edit(folder(), _settings()))

    @routes.post("stop")
    def stop_the_study() -> dict[str, str]:
        return {"message": f"The study is {stop_study(folder()).state}."}

    @routes.get(files.BEST)
    def download_the_winner() -> Response:
        text = export_study(folder(), Format.yaml, None, PolicyChoice(), None, ignore)["text"]
        saved = {"Content-Disposition": f"attachment; filename={files.BEST}"}
        return Response(text.encode(errors="replace"), mimetype="application/yaml", headers=saved)

    @routes.route("video", methods=["GET", "POST"])
    def video() -> Response | dict[str, str]:
        record, _ = studies.named(request.args["dir"]).read()
        run = find_run(record, request.args["id"])
        if request.method == "POST":
            videos.record(record, run)
            return {"message": "Recorded one episode."}
        if not (path := videos.path(record, run)).exists():
            abort(404, "No video of this trial has been recorded.")
        return send_file(path, download_name=f"trial-{run.key}.mp4")

    return routes


def _settings() -> list[str]:
    """Emptying a limit's field removes that limit."""
    fields = request.form.items()
    return [f"{key}={value.strip() or 'null' * (key in LIMITS)}" for key, value in fields]
