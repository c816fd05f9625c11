"""Converts a W&B sweep's method, metric and early stopping."""

import re
from typing import Any

from trainables.common.settings import suggest
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.sweep.names import snake_case

METHODS = {"bayes": "tpe", "random": "random", "grid": "grid"}
OBJECTIVES = (
    (r"success", "success_rate"),
    (r"^(?=.*(rew|ret|score)).*(?<![a-z])(eval|test|val(idation)?(?![a-z]))", "eval_return"),
    (r"ep_rew_mean|(rew|return|score|avg|mean|last).*100|100.*re[wt]", "last_100_average_returns"),
    (r"rew|return|score", "last_10_average_returns"),
)
NOT_A_RETURN = (
    r"loss|error|regret|cost|penalty|(?<![a-z])(std|stddev|var|variance|len|length)(?![a-z])"
)
NEGATED = r"(?<![a-z])(neg|minus)|^-"
CONVERTED_KEYS = ("parameters", "command", "method", "metric", "run_cap", "early_terminate", "name")
WANDB_KEYS = ("project", "entity", "description")


def convert_search(draft: Draft) -> None:
    data = draft.source.data
    convert_method(draft)
    if data.get("metric") is not None:
        _convert_metric(draft, data["metric"])
    convert_stopping(draft, data.get("early_terminate"))
    if "program" in data:
        draft.drop(("program",), "a built-in algorithm takes its place. --keep-program runs it.")


def convert_method(draft: Draft) -> None:
    """Also converts the sweep's name and size, and drops the keys that have no use."""
    data = draft.source.data
    if name := re.sub(r"[/\\\x00-\x1f]", "-", str(data.get("name") or "")).strip(". "):
        draft.put("name", name, ("name",))
    method = str(data.get("method", "bayes")).lower()
    if method in METHODS:
        draft.put("search", METHODS[method], ("method",))
    else:
        fix = suggest(method, METHODS)
        draft.add_problem(("method",), f"W&B has no method '{method}'. {fix}")
    if data.get("run_cap") is not None:
        draft.put("trials", data["run_cap"], ("run_cap",))
    elif method != "grid" and "trials" not in draft.request.keys:
        draft.note((), "without run_cap a sweep never ends, and a study does after 20.", "trials")
    for key in (key for key in data if key not in (*CONVERTED_KEYS, "program")):
        own = "a study keeps its results in a folder."
        draft.drop((key,), own if key in WANDB_KEYS else "has no counterpart.")


def _convert_metric(draft: Draft, given: Any) -> None:
    if "objective" in draft.request.keys:
        draft.drop(("metric",), "is overridden by --set objective.")
        return
    metric = given if isinstance(given, dict) else {"name": given}
    name, data = str(metric.get("name")), draft.source.data
    matching = (found for pattern, found in OBJECTIVES if re.search(pattern, snake_case(name)))
    objective = None if re.search(NOT_A_RETURN, snake_case(name)) else next(matching, None)
    # W&B minimises by default, but a random or grid sweep that stops no run ignores the goal.
    uses_goal = draft.study.get("search") == "tpe" or data.get("early_terminate")
    negated = bool(re.search(NEGATED, name.lower()))
    goal = str(metric.get("goal") or ("min" if uses_goal or negated else "max")).lower()
    fix = "To maximise a return in its place, add --set objective=eval_return."
    if objective is None:
        cause = f"{name} is not a return or a success rate, which are all that a study can tune."
        draft.add_problem(("metric",), f"{cause} {fix}")
        return
    if goal.startswith("min") != negated:
        cause = "the sweep looks for the lowest return, and a study for the highest."
        if "goal" not in metric:
            cause, fix = f"without a goal, {cause}", "Add goal: maximize."
        draft.add_problem(("metric",), f"{cause} {fix}")
        return
    draft.put("objective", objective, ("metric",))
    draft.note(("metric",), f"{name} is read as {'minus ' * negated}{objective}.")
    for key in (key for key in metric if key not in ("name", "goal")):
        draft.drop(("metric", key), "a study ends by its trials or its time_limit.")


def convert_stopping(draft: Draft, given: Any) -> None:
    at = ("early_terminate",)
    if given is None:
        draft.put("scheduler", "none")
        draft.note((), "is none, as the sweep stops no run early. asha saves steps.", "scheduler")
        return
    options = dict(given) if isinstance(given, dict) else {"type": given}
    if (kind := options.pop("type", "hyperband")) != "hyperband":
        draft.drop((*at, "type"), f"{kind} has no counterpart, so the scheduler is asha.")
    factor, steps = options.pop("eta", 3), draft.study["steps"]
    draft.put("scheduler", {"name": "asha", "reduction_factor": factor}, (*at, "eta"))
    least, most, rungs = (options.get(key) for key in ("min_iter", "max_iter", "s"))
    share = None
    if is_number(most) and is_number(least) and 0 < least < most:
        share, used = least / most, ("min_iter", "max_iter")
    elif is_number(most) and is_number(rungs) and is_number(factor) and factor > 1 and rungs > 0:
        share, used = float(factor) ** -min(rungs, 100), ("s", "max_iter")
    if share is not None and is_number(steps):
        draft.put("scheduler.grace_steps", max(1, round(steps * share)), at)
        options = {key: value for key, value in options.items() if key not in used}
    for key in options:
        why = "counts how often the script logs. In steps, it is scheduler.grace_steps."
        draft.drop((*at, key), why if key.endswith("_iter") else "has no counterpart.")
