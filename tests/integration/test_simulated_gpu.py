"""Whole commands on a simulated GPU, and on its absence."""

from pathlib import Path

import pytest
import torch
from ruamel.yaml import YAML

from simulated_cuda import NAME, simulated_cuda
from trainables.training.loop import Loop
from tuner.engine import failures
from tuner.results.reader import read_record

STUDY = """
algorithm: sac
env: {id: 'toys:Constant', kwargs: {continuous: true}}
steps: 12
trials: 2
search: random
scheduler: none
confirm: false
compile: false
eval: {episodes: 1}
params: {gamma: {uniform: [0.5, 1]}, net_arch: [4], batch_size: 4, learning_starts: 11}
"""
RUN = ("run", "study.yaml", "--local", "--out=out")


@pytest.fixture(autouse=True)
def study(write, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(failures, "MAX_SECONDS_BETWEEN_TRIES", 0)
    write(STUDY)


@pytest.fixture
def at_step_5(monkeypatch):
    """Calls the next function in this list, if there is one."""

    def step(loop, as_usual=Loop.step):
        if loop.steps == 5 and calls:
            calls.pop(0)()
        as_usual(loop)

    calls = []
    monkeypatch.setattr(Loop, "step", step)
    return calls


def weights(folder, trial=0):
    return Path(folder, f"trials/{trial:04d}/weights.safetensors").read_bytes()


def states():
    return [trial.state for trial in read_record(Path("out")).trials]


def test_a_cpu_trial_retrains_exactly_where_there_is_a_gpu(cli):
    best = cli(*RUN, "--json").json["best"]["trial"]
    assert cli("show", "out", best, "--json").json["devices"] == ["cpu"]
    for export in ("out/best.yaml", f"out/trials/{best:04d}/config.yaml"):
        with simulated_cuda():
            assert weights(cli("train", export, "--json").json["folder"]) == weights("out", best)


def test_a_gpu_trial_names_its_card_and_retrains_only_on_a_gpu_unless_told(cli):
    with simulated_cuda():
        assert f"in this process, on {NAME}" in cli(*RUN).out
        again = cli("train", "out/best.yaml", "--json").json["folder"]
    assert weights(again) == weights("out", read_record(Path("out")).best().id)
    assert f"on {NAME}" in cli("show", "out", 0).out
    refused = cli("train", "out/best.yaml", "--out=refused")
    assert (refused.status, "--set resources.gpu=0" in refused.err) == (2, True)
    assert not Path("refused").exists()
    assert cli("train", "out/best.yaml", "--set", "resources.gpu=0").status == 0


def test_a_card_that_cannot_compute_is_left_out_or_refused(cli):
    with simulated_cuda() as card:
        card.error = "no kernel image is available for execution on the device"
        refused = cli(*RUN, "--set", "resources.gpu=0.5")
        assert (refused.status, card.error in refused.err) == (2, True)
        assert card.error in cli(*RUN).err
        assert card.error in cli("doctor").out.replace("\n", "")
    assert [trial.devices for trial in read_record(Path("out")).trials] == [("cpu",)] * 2


def test_memory_that_others_take_fails_no_trial_however_often(cli, at_step_5):
    def fill_for_a_moment():
        card.taken_by_others = card.free
        try:
            torch.ones(1000, device="cuda")
        finally:
            card.taken_by_others = 0

    with simulated_cuda() as card:
        at_step_5 += [fill_for_a_moment] * 4
        assert cli(*RUN).status == 0
    assert (states(), at_step_5) == (["completed"] * 2, [])


def test_a_trial_that_no_card_could_hold_fails_alone(cli, monkeypatch):
    def step(loop, as_usual=Loop.step):
        if loop.learner.rows[-1].gamma != 0.99:  # every trial but the baseline
            torch.empty(card.total, device="cuda")
        as_usual(loop)

    monkeypatch.setattr(Loop, "step", step)
    with simulated_cuda() as card:
        assert cli(*RUN).status == 0
    assert states() == ["completed", "failed"]


def test_a_sticky_error_stops_the_study_and_it_resumes_on_the_cpu(cli, at_step_5):
    with simulated_cuda() as card:
        at_step_5.append(lambda: setattr(card, "error", "unspecified launch failure"))
        cli(*RUN, "--set", "resources.gpu=1")
    record = read_record(Path("out"))
    assert (record.state, card.error in record.reason) == ("interrupted", True)
    assert states() == ["paused"] * 2  # they were one pack
    assert cli("resume", "out", "--local").status == 2
    assert cli("resume", "out", "--local", "--set", "resources.gpu=0").status == 0
    assert states() == ["completed"] * 2
    assert read_record(Path("out")).trials[0].devices == (NAME, "cpu")
    assert YAML().load(Path("out/trials/0001/config.yaml"))["resources"]["gpu"] == 0
