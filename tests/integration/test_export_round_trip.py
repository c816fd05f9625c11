"""Properties of whole studies: from a drawn space, through a search, to an export and back."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import scripted
from shortcuts import shortcuts  # noqa: F401
from tuner.results.export import export_json, export_yaml
from tuner.study.load import load_study


def bounds(numbers):
    return st.lists(numbers, min_size=2, max_size=2, unique=True).map(sorted)


def ranged(kinds, numbers):
    return st.builds(lambda kind, ends: {kind: ends}, st.sampled_from(kinds), bounds(numbers))


REALS = ranged(["uniform", "loguniform"], st.floats(1e-12, 0.999))
WHOLES = ranged(["int", "logint"], st.integers(1, 5000))
STEPPED = st.builds(
    lambda low, step, more: {"int": [low, low + step + more], "step": step},
    *(st.integers(1, 64) for _ in range(3)),
)
WIDTHS = st.lists(st.integers(1, 64), min_size=1, max_size=3)
TEXTS = ["no", "010", "1e3", "~", "é: #", "2026-01-01", "{a: 1}", " x", "1_0", ""]
SPACES = st.fixed_dictionaries(
    {
        "learning_rate": REALS,
        "gamma": REALS | REALS.map(lambda inner: {"one_minus": inner}),
        "target_update_interval": WHOLES,
        "batch_size": WHOLES | STEPPED,
        "net_arch": st.lists(WIDTHS, min_size=1, max_size=3).map(lambda some: {"choice": some}),
    }
)


def allows(form, value):
    if "choice" in form:
        return value in form["choice"]
    if "one_minus" in form:
        ((low, high),) = form["one_minus"].values()
        return 1 - high <= value <= 1 - low
    kind, (low, high) = next(iter(form.items()))
    if "int" in kind and (type(value) is not int or (value - low) % form.get("step", 1)):
        return False
    return low <= value <= high


@pytest.mark.parametrize("search", ["tpe", "random", "optuna"])
@settings(max_examples=3, phases=[Phase.generate])  # shrinking would take minutes
@given(params=SPACES, seed=st.integers(0, 2**31 - 1))
def test_every_draw_is_in_bounds_and_survives_export_and_reload(search, params, seed):
    study = {
        "algorithm": "dqn",
        "env": {"id": "toys:Labelled", "kwargs": {"label": TEXTS}},
        "steps": 1000,
        "trials": 5,
        "seed": seed,
        "search": search if search == "random" else {"name": search, "random_starts": 3},
        "baseline": False,
        "confirm": False,
        "params": params,
    }
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "study.json")
        path.write_text(json.dumps(study))
        record = scripted.search(scripted.controller_for(path), lambda drawn: drawn["gamma"])
        assert record.trials
        for trial in record.trials:
            drawn = trial.config["params"]
            assert [key for key in params if not allows(params[key], drawn[key])] == []
        for trial in record.trials[-2:]:
            drawn, exported = trial.config["params"], path.with_name("export")
            exported.write_text((export_yaml, export_json)[trial.id % 2](record, trial, None))
            again = load_study(str(exported)).common
            assert {key: again.as_study()["params"][key] for key in drawn} == drawn
            assert (again.seed, again.env.kwargs) == (trial.config["seed"], {"label": TEXTS})
