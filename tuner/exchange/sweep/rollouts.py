"""Rewrites the settings by which on-policy scripts size their rollouts and batches."""

from tuner.exchange.common.draft import Draft
from tuner.exchange.sweep.distributions import one_of, options_of
from tuner.exchange.sweep.settings import Settings


def rewrite_rollouts(draft: Draft, settings: Settings) -> None:
    if "rollout_length" in settings and "n_steps" not in settings:
        settings["n_steps"] = settings.pop("rollout_length")
    if "minibatches" not in settings or "batch_size" in settings:
        return
    given, n_envs = settings.pop("minibatches"), draft.first_env.get("n_envs", 1)
    counts = options_of(given.value)
    if "n_steps" not in settings or not all(type(n) is int and n > 0 for n in (*counts, n_envs)):
        why = "needs whole numbers, a rollout's length and a fixed n_envs. Set params.batch_size."
        draft.drop(given.at, why, given.name)
        return
    if type(length := settings["n_steps"].value) is int:
        sizes = one_of(max(1, length * n_envs // count) for count in counts)
    else:
        sizes = one_of({"same_as": "params.n_steps", "times": n_envs / count} for count in counts)
    settings["batch_size"] = given._replace(value=sizes)
