from pathlib import Path
from typing import Annotated

import typer

from tuner.app.policies import PolicyChoice
from tuner.cli import common, options
from tuner.cli.common import print_error, print_progress
from tuner.core import words


def eval(
    folder: common.FolderArgument,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="How many to play. By default, the study's.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record the episodes, as .mp4 or .webm.")
    ] = None,
    frames: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the network's input images, as .png.")
    ] = None,
    trial: options.Trial = None,
    seed: options.Seed = None,
    task: options.Task = None,
    saved: options.Saved = None,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Play against another study's winner.")
    ] = None,
    epsilon: options.Epsilon = None,
    overrides: common.Overrides = None,
    new_code: options.PlayNewCode = False,
    trust: options.Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Play a trained policy."""
    answer = common.reserve_stdout(as_json)
    from tuner.app.eval import evaluate_policy

    choice = PolicyChoice(trial, seed, task, saved, new_code, overrides or ())
    trial, seed, played, match = evaluate_policy(
        folder, choice, episodes, epsilon, video, frames, against, print_progress, print_error
    )
    cut, rate = played.eval_cut_episodes, played.success_rate
    print(
        f"Mean return {words.number(played.eval_return)} over "
        f"{words.counted(len(played.episode_returns), 'episode')}"
        f"{f', {cut} of them cut at the step limit' if cut else ''}"
        f"{'' if rate is None else f', {rate:.0%} of them successes'}."
    )
    document = {"trial": trial, "seed": seed} | played._asdict()
    if match:
        document["against"] = match._asdict()
        score = f"{match.wins} won, {match.draws} drawn, {match.losses} lost"
        print(f"Against {against}, whose mean is {words.number(match.eval_return)}: {score}.")
    for path in filter(None, (video, frames)):
        print(f"Wrote {path}")
    answer(document)
