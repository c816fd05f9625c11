"""Checks of a new study that has a `command`. They do not run it."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from trainables.common import command_line
from trainables.common.settings import SettingError
from trainables.envs import variables
from trainables.script.config import ScriptConfig
from trainables.script.process import search_path
from tuner.results.credentials import KEY, SETTING
from tuner.space import space
from tuner.study.study import Findings, Study

SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1", "&>"}
NO_SEED = (
    "The command has no {seed}, so runs differ only by the script's own randomness. "
    "If it fixes its seed, the interval is too narrow."
)


def checked_script(study: Study, config: ScriptConfig) -> Study:
    problems = list(_missing(config, study.code_folders[0]))
    if study.settings.compile is True:
        problems.append(SettingError(("compile",), "has no effect on a script. Remove it."))
    if problems:
        raise study.document.error(problems)
    findings, is_seeded = Findings(checked=True), "seed" in command_line.keys(config.command)
    findings.warnings += _warnings(study, config)
    if not is_seeded:
        findings.warnings.append(NO_SEED)
        findings.caveats, findings.repeatable = [NO_SEED], False
    if "steps" not in command_line.keys(config.command):
        findings.notes.append(
            f"The command has no {{steps}}, so the script is stopped beyond step {config.steps:,}."
        )
    if study.settings.baseline == {} and space.is_searched(study.template.tree):
        findings.notes.append(
            "The baseline is the middle of each range. To compare the winner with your present "
            "settings, give them under baseline."
        )
    return replace(study, findings=findings)


def _find_program(arguments: list[str], folder: Path) -> str | None:
    name = str(folder / arguments[0]) if os.sep in arguments[0] else arguments[0]
    return shutil.which(name, path=search_path())


def _missing(config: ScriptConfig, folder: Path) -> Iterator[SettingError]:
    try:
        variables.expand({"command": config.command}, ("command",))
    except SettingError as error:
        yield error
        return
    values = command_line.values_of(config.as_study(), config.seed, folder)
    program, *rest = arguments = command_line.fill(config.command, values) or [""]
    shown = variables.redact(arguments, config.command)
    if not _find_program(arguments, folder):
        fix = "Correct it, or activate its environment."
        if "=" in program:
            fix = "No shell runs the command. To set a variable, begin it with env."
        elif (folder / program).is_file():
            fix = "Put its interpreter in front, or make it executable and begin it with ./"
        yield SettingError(("command",), f"there is no program {shown[0]}. {fix}")
    elif rest and rest[0].endswith((".py", ".sh")) and not (folder / rest[0]).is_file():
        message = f"there is no {shown[1]} in {folder}, where the command starts. Correct the path."
        yield SettingError(("command",), message)


def _warnings(study: Study, config: ScriptConfig) -> Iterator[str]:
    words = command_line.split(config.command)
    unquoted = config.command.split() if isinstance(config.command, str) else []
    if operators := SHELL_OPERATORS.intersection(unquoted, words):
        yield (
            f"No shell runs the command, so the script gets {min(operators)} as an argument. "
            "Put shell syntax in a file, and run that."
        )
    pairs = [f"{one}={other}" for one, other in pairwise(words) if "=" not in one]
    given = [f"{name}={value}" for name, value in config.params.model_dump().items()]
    text = "\n".join([*words, *(pair for pair in pairs if "=-" not in pair), *given]).encode()
    if SETTING.search(text) or KEY.search(text):
        yield (
            "The command seems to hold a secret, which is stored in the study's folder and its "
            "exports. Put it in an environment variable, and write ${NAME} in command."
        )
    if getattr(study.settings.scheduler, "pause", False):
        yield "A script cannot be paused, so a promoted trial starts again. Remove pause."
