from pathlib import Path

from typer import Argument

from tuner.app.show import read_trial
from tuner.cli import options, printing
from tuner.core import words
from tuner.report.documents import trial_document
from tuner.report.text.resumption import restoration
from tuner.results import files
from tuner.results.script_output import last_lines, output_files

CURVE_POINTS = 10


def show(
    folder: Path = options.FOLDER,
    trial: str = Argument(
        metavar="TRIAL", help="A trial's number, best, or a confirmation run such as c3."
    ),
    address: str | None = options.DASHBOARD,
    as_json: bool = options.JSON,
) -> None:
    """Show one trial: why it ended, its scores, its configuration and a script's last lines."""
    record, run = read_trial(folder, trial, address, printing.note)
    document = trial_document(record, run)
    if as_json:
        printing.print_json(document)
        return
    reason = f", {run.reason}" if run.reason else ""
    origin = run.origin if run.of is None else f"trial {run.of} again, for {run.origin}"
    print(f"Trial {run.key} ({origin}): {run.state}{reason}")
    count = sum(len(seed["episode_returns"]) for seed in document["runs"])
    episodes = "" if address or (not count and "command" in run.config) else f"{count:,} episodes, "
    where = f", on {' and '.join(run.devices)}" if run.devices else ""
    print(f"{run.steps:,} steps, {episodes}{words.duration(run.seconds)}{where}")
    if run.checkpoints:
        print(f"Its checkpoint is at step {run.saved_steps:,}.")
    for restored in run.restorations:
        print(f"It {restoration(restored)}.")
    print()
    metrics = [(name, words.number(one)) for name, one in run.metrics.items() if one is not None]
    printing.print_table(metrics, "left", "right")
    if curve := run.curve[:: -max(1, len(run.curve) // CURVE_POINTS)][::-1]:
        points = [(f"{steps:,}", words.number(score)) for steps, score in curve]
        printing.print_table([("", ""), ("steps", "score"), *points], "right", "right")
    print(f"\n{files.to_yaml(run.config)}")
    trial_folder = files.trial_folder(folder, run.key)
    names = ["on the cluster"] if address else sorted(p.name for p in trial_folder.glob("*"))
    print(f"Files in {trial_folder}: {', '.join(names)}")
    if run.traceback:
        print(f"\n{run.traceback.rstrip()}")
        return
    for path in () if address else output_files(trial_folder, run.seeds).values():
        if lines := last_lines(path):
            print(f"\nThe end of {path.name}:", *lines, sep="\n    ")
