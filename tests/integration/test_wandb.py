"""In W&B's offline mode, which writes each run to a file."""

import json
import struct

import pytest
from wandb.proto.wandb_internal_pb2 import Record

import scripted

SMALL = ("trials=2", "scheduler=none")


def records_in(log):
    """A LevelDB log of one block: after its header, a checksum, length and type before each."""
    at = 7
    while at < len(log):
        _, length, _ = struct.unpack_from("<IHB", log, at)
        at += 7 + length
        yield Record.FromString(log[at - length : at])


def runs_in(folder):
    runs = {}
    for path in folder.glob("wandb/offline-run-*/*.wandb"):
        records = list(records_in(path.read_bytes()))
        about = next(one.run for one in records if one.HasField("run"))
        runs[about.display_name] = {
            "about": about,
            "config": values(about.config.update),
            "history": [values(one.history.item) for one in records if one.HasField("history")],
            "summary": values(item for one in records for item in one.summary.update),
        }
    return runs


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_each_trial_is_a_run_and_so_is_the_verdict(new_study):
    controller = new_study(
        *SMALL, "wandb=my project", "confirm={top: 1, seeds: 2, baseline: false}"
    )
    record = scripted.play(controller, lambda config, steps: config["params"]["gamma"] + steps)
    runs = runs_in(record.folder)
    assert {(one["about"].project, one["about"].run_group) for one in runs.values()} == {
        ("my project", f"study-{record.id}")
    }
    for trial in record.trials:
        run, gamma = runs[f"trial {trial.id}"], trial.config["params"]["gamma"]
        assert run["config"]["params"]["gamma"] == gamma
        logged = [(row["_step"], row["score"]) for row in run["history"]]
        assert logged == [(steps, gamma + steps) for steps in (200, 600, 1000)]
        assert run["summary"]["state"] == "completed"
    assert runs["verdict"]["summary"]["mean"] == record.confirmed["mean"]


def test_it_is_off_unless_asked_for(new_study, monkeypatch):
    asked = []
    monkeypatch.setattr("wandb.init", lambda **options: asked.append(options))
    controller = new_study(*SMALL)
    assert scripted.search(controller, lambda params: params["gamma"]).best()
    assert not asked


def test_a_broken_wandb_loses_no_study(new_study, monkeypatch, capsys):
    monkeypatch.setattr("wandb.init", lambda **_: 1 / 0)
    controller = new_study(*SMALL, "wandb=true")
    record = scripted.search(controller, lambda params: params["gamma"])
    assert [trial.state for trial in record.trials] == ["completed"] * 2
    assert capsys.readouterr().err.count("the study goes on") == 1


def test_without_the_extra_the_study_is_refused(cli, monkeypatch):
    monkeypatch.setattr("tuner.study.load.find_spec", lambda _: None)
    outcome = cli("check", "cartpole", "--set", "wandb=true")
    assert (outcome.status, "[wandb]" in outcome.err) == (2, True)


@pytest.fixture(autouse=True)
def no_helper_process_is_left():
    yield
    import wandb

    wandb.teardown()
