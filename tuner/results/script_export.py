"""The command lines that retrain a trial of a study that tunes a script."""

import shlex
from pathlib import Path

from trainables.common import command_line
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.space.plain import unescape

RETRAINED = "retrained"


def start_folder(record: StudyRecord) -> Path:
    """Where the user's own script is, whether or not the study now runs a stored copy."""
    return (record.roots or record.own_code_folders or [record.working_dir])[0]


def shell_lines(record: StudyRecord, trial: TrialRecord, here: Path | None = None) -> list[str]:
    """One for each seed. Each changes to the script's folder, unless that is `here`."""
    config, start, lines = unescape(trial.config), start_folder(record), []
    for seed in trial.seeds:
        home = Path() if record.address else record.folder.resolve()
        own = home / RETRAINED / f"seed-{seed}"
        steps = [] if record.address or start == here else [f"cd {shlex.quote(str(start))}"]
        if "dir" in command_line.keys(config["command"]):
            steps.append(f"mkdir -p {shlex.quote(str(own))}")
        values = command_line.values_of(config, seed, own)
        lines.append(" && ".join([*steps, command_line.for_a_shell(config["command"], values)]))
    return lines
