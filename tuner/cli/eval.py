"""`tuner eval`"""

import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.app.outputs import output_file
from tuner.app.policies import policy_of
from tuner.app.studies import read_study
from tuner.cli import common, playing
from tuner.cli.match import Match
from tuner.cli.options import PlayNewCode, Trust
from tuner.core import words
from tuner.core.errors import InputError
from tuner.results.weights import find_trial

if TYPE_CHECKING:
    from trainables.evaluation.playing import PlayedStep
    from trainables.policy import Policy

USUAL_FRAMES_A_SECOND = 30


def evaluate(
    folder: common.FolderArgument,
    episodes: Annotated[int | None, typer.Option(min=1, help="By default, the study's.")] = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record them, as .mp4 or .webm.")
    ] = None,
    frames: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw what the network sees of the first, as .png."),
    ] = None,
    trial: playing.Trial = None,
    seed: playing.Seed = None,
    task: playing.Task = None,
    saved: playing.Saved = None,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another study, whose winner is the rival.")
    ] = None,
    epsilon: playing.Epsilon = None,
    overrides: common.Overrides = None,
    new_code: PlayNewCode = False,
    trust: Trust = False,
    as_json: common.AsJson = False,
) -> None:
    """Play a trained policy."""
    answer = common.reserve_stdout(as_json)
    from tuner.report.media.video import check_can_write

    record = read_study(folder, warn=common.print_error)
    chosen = find_trial(record, trial)
    if video:
        check_can_write(video)
    policy = policy_of(record, chosen, seed, task, saved, overrides or (), new_code)
    settings, match = policy.config.eval, against and Match(record, policy, against, task)
    episodes = episodes or settings.episodes
    with ExitStack() as stack:
        watchers = [_drawing(stack, policy, frames)] if frames else []
        film = video and (
            stack.enter_context(output_file(video, common.print_error)),
            video.suffix.lower(),
        )
        env = stack.enter_context(playing.opened(record, policy, render=bool(film)))
        watchers += [_filming(stack, policy, env, *film)] if film else []
        print(f"Playing trial {chosen.id}, seed {policy.config.seed}.", flush=True)
        if record.version.files:
            print(record.played or "Your code and data are as they were in training.", flush=True)
        slips = settings.epsilon if epsilon is None else epsilon
        watchers += [match.seat(env)] if match else []
        outcome = playing.play(policy, env, episodes, slips, watchers)
    returns, rate = outcome["episode_returns"], outcome["success_rate"]
    cut = outcome["eval_cut_episodes"]
    print(
        f"Mean return {words.number(outcome['eval_return'])} over "
        f"{words.counted(len(returns), 'episode')}"
        f"{f', {cut} of them cut before their end' if cut else ''}"
        f"{'' if rate is None else f', {rate:.0%} of them successes'}."
    )
    if match:
        outcome["against"] = match.outcome(returns, slips)
        print(match.verdict(outcome["against"]))
    for path in filter(None, (video, frames)):
        print(f"Wrote {path}")
    answer({"trial": chosen.id, "seed": policy.config.seed} | outcome)


def _filming(
    stack: ExitStack, policy: "Policy", env: Any, path: Path, kind: str
) -> playing.Watcher:
    from tuner.report.media.video import Video

    skipped = (policy.config.eval_env or policy.config.first_env).frame_skip or 1
    rate = (env.metadata.get("render_fps") or USUAL_FRAMES_A_SECOND) / skipped
    film = stack.enter_context(closing(Video(path, kind, rate)))
    return lambda *_: film.add(env.render())


def _drawing(stack: ExitStack, policy: "Policy", path: Path) -> playing.Watcher:
    from tuner.report.media.contact_sheet import ContactSheet

    spaces = policy.interface.spaces
    if not spaces.image:
        raise InputError("--frames: this policy sees no images. Leave it out, or ask for --video.")
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the frames are drawn as a PNG. End it in .png.")
    sheet, partial = (
        ContactSheet(spaces.frame_stack),
        stack.enter_context(output_file(path, common.print_error)),
    )
    stack.push(lambda failure, *_: None if failure else sheet.save(partial))

    def watch(played: "PlayedStep", episode: int) -> None:
        if episode == 0:
            seen = next(iter(played.moves.values())).observation
            sheet.add(seen.ravel()[: math.prod(spaces.image)].reshape(spaces.image))

    return watch
