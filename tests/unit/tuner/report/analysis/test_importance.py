"""Parameter importance, on scores whose causes are known."""

import math
import random

import pytest

from reported import completed, pruned, write_journal
from tuner.report.analysis.importance import importance_at
from tuner.report.analysis.outcome import Outcome
from tuner.report.analysis.parameters import Parameter
from tuner.report.analysis.stages import Stage
from tuner.results.reader import read_record

UNIFORM = {"uniform": [0, 1]}


def drawn(name, count, chance, scale="linear"):
    return Parameter(name, scale, values={trial: chance.random() for trial in range(count)})


def clear(found):
    return {one.name for one in found.shares if one.share > one.chance}


def of_scores(scores, *parameters):
    return importance_at(Stage(1000, scores, scores, False), parameters)


def test_a_peak_on_a_log_scale_and_a_category_are_found():
    chance = random.Random(0)
    rate = Parameter("rate", "log", values={t: 10 ** chance.uniform(-8, 0) for t in range(80)})
    body = Parameter("body", "categories", values={t: chance.choice("abc") for t in range(80)})
    scores = {
        t: -abs(math.log10(rate.values[t]) + 4) + (body.values[t] == "b") + chance.gauss(0, 0.3)
        for t in range(80)
    }
    found = of_scores(scores, drawn("idle", 80, chance), body, rate)
    assert [one.name for one in found.shares] == ["rate", "body", "idle"]
    assert clear(found) == {"rate", "body"}
    assert found.shares[0].share > 0.6


def test_noise_seldom_passes_for_an_effect():
    chance, alarms = random.Random(0), 0
    for _ in range(160):
        parameters = [drawn(name, 24, chance) for name in "abcd"]
        alarms += bool(clear(of_scores(drawn("", 24, chance).values, *parameters)))
    assert 3 <= alarms <= 14


def test_a_key_gets_no_credit_for_one_that_moved_with_it():
    chance = random.Random(0)
    cause = drawn("cause", 200, chance)
    along = {t: value + chance.gauss(0, 0.15) for t, value in cause.values.items()}
    scores = {t: value + chance.gauss(0, 0.1) for t, value in cause.values.items()}
    assert clear(of_scores(scores, cause, Parameter("along", "linear", values=along))) == {"cause"}


def test_a_conditional_key_gets_no_credit_for_its_choice():
    chance = random.Random(0)
    kind = Parameter("kind", "categories", values={t: "ab"[t % 2] for t in range(100)})
    inner = Parameter("inner", "linear", values={t: chance.random() for t in range(1, 100, 2)})
    found = of_scores({t: t % 2 + chance.gauss(0, 0.1) for t in range(100)}, kind, inner)
    assert clear(found) == {"kind"}
    assert found.shares[0].share > 0.6


@pytest.mark.parametrize(
    ("count", "spread", "refusal"), [(11, 1, "at least 12"), (40, 0, "the same score")]
)
def test_nothing_is_claimed_without_evidence(count, spread, refusal):
    key = drawn("key", count, random.Random(0))
    found = of_scores({t: spread * value for t, value in key.values.items()}, key)
    assert found.shares == []
    assert refusal in found.refusal


def test_only_scores_after_equal_steps_are_compared(cli, tmp_path):
    """`early` decides who is pruned, and `late` the order of those who complete."""
    chance, trials = random.Random(0), []
    for _ in range(120):
        keys = {"early": chance.random(), "late": chance.random()}
        trial = pruned(keys["early"], **keys)
        if keys["early"] > 0.6:
            curve = [*trial["curve"], (1000, 10 + keys["late"] + chance.gauss(0, 0.05))]
            trial = completed(0, **keys) | {"curve": curve}
        trials.append(trial)
    folder = write_journal(tmp_path / "s", trials, keys={"early": UNIFORM, "late": UNIFORM})
    first, last = cli("report", folder, "--json").json["studies"][0]["importance"]
    assert (first["steps"], first["trials"], first["survivors"]) == (200, 120, False)
    assert (last["steps"], last["survivors"]) == (1000, True)
    assert last["trials"] == sum(trial["ended"]["state"] == "completed" for trial in trials)
    for stage, name in ((first, "early"), (last, "late")):
        assert [one["name"] for one in stage["shares"] if one["share"] > 0.05] == [name]


def test_diverging_counts_as_the_worst_score_and_failing_does_not(tmp_path):
    chance, trials = random.Random(0), []
    for _ in range(90):
        keys = {"rate": chance.random(), "other": chance.random()}
        state = "diverged" if keys["rate"] > 0.7 else "failed" if keys["other"] > 0.7 else None
        ending = {"curve": [], "ended": {"state": state, "reason": ""}} if state else {}
        trials.append(completed(chance.random(), **keys) | ending)
    folder = write_journal(tmp_path / "s", trials, keys={"rate": UNIFORM, "other": UNIFORM})
    (found,) = Outcome(read_record(folder)).importance
    assert found.trials == sum(trial["ended"]["state"] != "failed" for trial in trials)
    assert found.shares[0].name in clear(found) & {"rate"}
