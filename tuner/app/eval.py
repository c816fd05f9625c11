"""`eval`: plays a trained policy, and can record it or match it against another."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from trainables.evaluation.playing import PlayedStep
from trainables.policy import Policy
from tuner.app.callbacks import OnText
from tuner.app.outputs import output_file
from tuner.app.playing.episodes import Observer, open_env, play
from tuner.app.playing.loading import build_policy
from tuner.app.playing.match import Match
from tuner.app.policies import PolicyChoice
from tuner.app.status import read_study
from tuner.core.errors import InputError
from tuner.report.media.contact_sheet import ContactSheet
from tuner.report.media.video import Video, check_can_write

DEFAULT_FPS = 30


def evaluate_policy(
    folder: Path,
    choice: PolicyChoice,
    video: Path | None,
    frames: Path | None,
    against: Path | None,
    progress: OnText,
    warn: OnText,
) -> dict[str, Any]:
    """Returns what `eval --json` prints. `against` is another study's folder."""
    record = read_study(folder, warn=warn)
    if video:
        check_can_write(video)
    (trial, policy), match = build_policy(record, choice), None
    if against:
        match = Match(record, policy, other := read_study(against, warn=warn), choice.task)
        if other.played:
            progress(f"{against}: {other.played}")
    with ExitStack() as stack:
        # The output files come first, as `open_env` changes the working directory.
        observers = [stack.enter_context(_drawing_frames(policy, frames, warn))] if frames else []
        draft = video and stack.enter_context(output_file(video, warn))
        env: Any = stack.enter_context(open_env(record, policy, render=bool(video)))
        if video and draft:
            frame_skip = policy.config.evaluated_env.frame_skip or 1
            fps = (env.metadata.get("render_fps") or DEFAULT_FPS) / frame_skip
            writer = stack.enter_context(closing(Video(draft, video.suffix.lower(), fps)))
            observers.append(lambda *_: writer.add(env.render()))
        progress(f"Playing trial {trial}, seed {policy.config.seed}.")
        if record.version.files:
            progress(record.played or "Your code and data are as they were in training.")
        observers += match.join(env) if match else []
        played = play(policy, env, progress, observers)
    if match:
        played["against"] = match.finish(played["episode_returns"], progress)
    return {"trial": trial, "seed": policy.config.seed} | played


@contextmanager
def _drawing_frames(policy: Policy, path: Path, warn: OnText) -> Iterator[Observer]:
    """Draws the network's input during the first episode as a contact sheet."""
    spaces = policy.interface.spaces
    if not spaces.image:
        raise InputError("--frames: this policy sees no images. Use --video instead.")
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the frames are drawn as a PNG. End it in .png.")
    sheet = ContactSheet(spaces.frame_stack)

    def observe(step: PlayedStep, episode: int) -> None:
        if episode == 0:
            observation = next(iter(step.transitions.values())).observation
            sheet.add(observation.ravel()[: math.prod(spaces.image)].reshape(spaces.image))

    with output_file(path, warn) as draft:
        yield observe
        sheet.save(draft)
