from pathlib import Path

from typer import Option

from tuner.app.policies import PolicyChoice
from tuner.cli import options, printing
from tuner.core import words


def eval(
    folder: Path = options.FOLDER,
    episodes: int | None = Option(None, min=1, help="How many to play. By default, the study's."),
    video: Path | None = Option(
        None, metavar="FILE", help="Record the episodes, as .mp4 or .webm."
    ),
    frames: Path | None = Option(
        None, metavar="FILE", help="Draw the network's input images, as .png."
    ),
    trial: int | None = options.TRIAL,
    seed: int | None = options.SEED,
    task: int | None = options.TASK,
    saved: str | None = options.SAVED,
    against: Path | None = Option(None, metavar="DIR", help="Play against another study's winner."),
    epsilon: float | None = options.EPSILON,
    overrides: list[str] | None = options.OVERRIDES,
    new_code: bool = options.NEW_CODE,
    trust: bool = options.TRUST,
    as_json: bool = options.JSON,
) -> None:
    """Play a trained policy."""
    answer = printing.reserve_stdout(as_json)
    from tuner.app.eval import evaluate_policy

    sets = options.as_overrides(overrides, {"eval.episodes": episodes, "eval.epsilon": epsilon})
    choice = PolicyChoice(trial, seed, task, saved, new_code, sets)
    played = evaluate_policy(
        folder, choice, video, frames, against, printing.progress, printing.note
    )
    cut, rate = played["eval_cut_episodes"], played["success_rate"]
    print(
        f"Mean return {words.number(played['eval_return'])} over "
        f"{words.counted(len(played['episode_returns']), 'episode')}"
        f"{f', {cut} of them cut at the step limit' if cut else ''}"
        f"{'' if rate is None else f', {rate:.0%} of them successes'}."
    )
    for name in played:
        if name.startswith("eval_") and name not in ("eval_return", "eval_cut_episodes"):
            print(f"Mean {name.removeprefix('eval_')} {words.number(played[name])}.")
    if match := played.get("against"):
        score = "{wins} won, {draws} drawn, {losses} lost".format_map(match)
        print(f"Against {against}, whose mean is {words.number(match['eval_return'])}: {score}.")
    for path in filter(None, (video, frames)):
        print(f"Wrote {path}")
    answer(played)
