"""`tuner eval`"""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli import common, playing
from tuner.errors import InputError, TunerError
from tuner.policies import find_trial, policy_of
from tuner.report import words
from tuner.results.record import read_record

if TYPE_CHECKING:
    from trainables.playing import Move
    from trainables.policy import Policy

USUAL_FRAMES_A_SECOND = 30
Watcher = Callable[["Move", int], None]
"""Is given each move, and the number of its episode."""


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
    epsilon: playing.Epsilon = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Play a trained policy."""
    answer = common.reserve_stdout(as_json)
    from tuner.report.video import check_can_write

    record = read_record(folder)
    chosen = find_trial(record, trial)
    if video:
        check_can_write(video)
    policy = policy_of(record, chosen, seed, task, overrides or ())
    settings = policy.config.eval
    with ExitStack() as stack:
        watchers = [_drawing(stack, policy, frames)] if frames else []
        film = video and (stack.enter_context(playing.whole_file(video)), video.suffix.lower())
        env = stack.enter_context(playing.opened(record, policy, render=bool(film)))
        watchers += [_filming(stack, policy, env, *film)] if film else []
        print(f"Playing trial {chosen.id}, seed {policy.config.seed}.", flush=True)
        slips = settings.epsilon if epsilon is None else epsilon
        outcome = _play(policy, env, episodes or settings.episodes, slips, watchers)
    returns, rate = outcome["episode_returns"], outcome["success_rate"]
    print(
        f"Mean return {words.number(outcome['eval_return'])} over "
        f"{words.counted(len(returns), 'episode')}"
        f"{'' if rate is None else f', {rate:.0%} of them successes'}."
    )
    for path in filter(None, (video, frames)):
        print(f"Wrote {path}")
    answer({"trial": chosen.id, "seed": policy.config.seed} | outcome)


def _play(
    policy: "Policy", env: Any, episodes: int, epsilon: float, watchers: list[Watcher]
) -> dict[str, Any]:
    from trainables.playing import moves

    returns, lengths, successes = [], [], []
    with closing(moves(policy, env, epsilon)) as played:
        for episode in range(episodes):
            total, length = 0.0, 0
            for move in played:
                total, length = total + move.reward, length + 1
                for watch in watchers:
                    watch(move, episode)
                if move.terminated or move.truncated:
                    break
            if not math.isfinite(total):
                raise TunerError(f"Episode {episode + 1} had a reward that was not finite.")
            returns.append(total)
            lengths.append(length)
            successes.append(move.success)
            print(f"episode {episode + 1}: {words.number(total)} in {length:,} steps", flush=True)
    reported = any(success is not None for success in successes)
    return {
        "episode_returns": returns,
        "episode_lengths": lengths,
        "eval_return": fmean(returns),
        "success_rate": fmean(map(bool, successes)) if reported else None,
    }


def _filming(stack: ExitStack, policy: "Policy", env: Any, path: Path, kind: str) -> Watcher:
    from tuner.report.video import Video

    skipped = (policy.config.eval_env or policy.config.first_env).frame_skip or 1
    rate = (env.metadata.get("render_fps") or USUAL_FRAMES_A_SECOND) / skipped
    film = stack.enter_context(closing(Video(path, kind, rate)))
    return lambda *_: film.add(env.render())


def _drawing(stack: ExitStack, policy: "Policy", path: Path) -> Watcher:
    from tuner.report.sheet import Sheet

    spaces = policy.interface.spaces
    if not spaces.image:
        raise InputError("--frames: this policy sees no images. Leave it out, or ask for --video.")
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the frames are drawn as a PNG. End it in .png.")
    sheet, partial = Sheet(spaces.frame_stack), stack.enter_context(playing.whole_file(path))
    stack.push(lambda failure, *_: None if failure else sheet.save(partial))

    def watch(move: "Move", episode: int) -> None:
        if episode == 0:
            sheet.add(move.observation.ravel()[: math.prod(spaces.image)].reshape(spaces.image))

    return watch
