"""The keys of a W&B sweep that say how to search."""

import re
from typing import Any

from trainables.settings import SettingError, suggest
from tuner.exchange.draft import Draft
from tuner.exchange.literals import is_number

METHODS = {"bayes": "tpe", "random": "random", "grid": "grid"}
OBJECTIVES = (
    (r"success", "success_rate"),
    (r"(?<![a-z])(eval|test|val(idation)?(?![a-z]))", "eval_return"),
    (r"ep_rew_mean|100", "last_100_average_returns"),
    (r"rew|return|score", "last_10_average_returns"),
)
CARRIED = ("parameters", "command", "method", "metric", "run_cap", "early_terminate", "name")
OF_A_SCRIPT = ("program", "project", "entity", "description")


def carry_search(draft: Draft) -> None:
    data = draft.source.data
    if name := re.sub(r"[/\\\x00-\x1f]", "-", str(data.get("name") or "")).strip(". "):
        draft.put("name", name, ("name",))
    method = str(data.get("method", "bayes")).lower()
    if method in METHODS:
        draft.put("search", METHODS[method], ("method",))
    else:
        mend = suggest(method, METHODS)
        draft.problems.append(SettingError(("method",), f"W&B has no method '{method}'. {mend}"))
    if data.get("run_cap") is not None:
        draft.put("trials", data["run_cap"], ("run_cap",))
    elif method != "grid" and "trials" not in draft.asked.keys:
        draft.note((), "without run_cap a sweep never ends, and a study does after 20.", "trials")
    _carry_metric(draft, data.get("metric"))
    _carry_stopping(draft, data.get("early_terminate"))
    for key in (key for key in data if key not in CARRIED):
        own = "a study runs no script, and keeps its results in a folder."
        draft.lose((key,), own if key in OF_A_SCRIPT else "has no counterpart.")


def _carry_metric(draft: Draft, given: Any) -> None:
    if given is None:
        return
    metric = given if isinstance(given, dict) else {"name": given}
    name = str(metric.get("name"))
    fitting = (objective for sign, objective in OBJECTIVES if re.search(sign, name.lower()))
    objective = next(fitting, None)
    lowest = str(metric.get("goal")).lower().startswith("min") or "loss" in name.lower()
    if objective is None or lowest:
        why = f"{name} is no return to maximise, so the objective is last_10_average_returns."
        draft.lose(("metric",), why)
        return
    draft.put("objective", objective, ("metric",))
    draft.note(("metric",), f"{name} is taken for {objective}.")
    if "goal" not in metric:
        draft.note(("metric",), "has no goal, so W&B minimises it. The study maximises it.")
    for key in (key for key in metric if key not in ("name", "goal")):
        draft.lose(("metric", key), "a study ends by its trials or its time_limit.")


def _carry_stopping(draft: Draft, given: Any) -> None:
    at = ("early_terminate",)
    if given is None:
        draft.put("scheduler", "none")
        draft.note((), "is none, as the sweep stops no run early. asha saves steps.", "scheduler")
        return
    options = dict(given) if isinstance(given, dict) else {"type": given}
    if (kind := options.pop("type", "hyperband")) != "hyperband":
        draft.lose((*at, "type"), f"{kind} has no counterpart, so the scheduler is asha.")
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
        draft.lose((*at, key), why if key.endswith("_iter") else "has no counterpart.")
