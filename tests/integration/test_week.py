"""A researcher's week, on their own environment, with real Ray."""

import csv
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import yaml

import tuner
from reported import chromium, visit

pytestmark = pytest.mark.xdist_group("ray")

FOLDER = "runs/étude 1"
CORRIDOR = """
import gymnasium as gym
import numpy as np

class Corridor(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = 0, 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place, self.time = max(0, self.place + 2 * int(action) - 1), self.time + 1
        seen = np.full(1, self.place / 4, np.float32)
        return seen, -1.0, self.place == 4, self.time == 12, {}
"""
SWEEP = """
method: random
parameters:
  lr: {distribution: log_uniform, min: -7, max: -5}
"""


def test_from_an_environment_to_the_paper_s_table(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(write(CORRIDOR, "mon projet é/corridor.py").parent)
    assert cli("doctor").status == 0
    small = ("steps=1500", "trials=4", "params.learning_starts=100", "params.net_arch=[16]")
    cli("init", "--env", "corridor:Corridor", *(f"--set={one}" for one in small))
    assert cli("plan", "corridor.yaml", "--seconds", 0.2, "--json").json["trials"] == 4

    further = {
        "baseline": {"learning_rate": 5e-3, "target_update_interval": 50},
        "confirm": {"top": 1, "seeds": 2},
        "name": "étude 1",
        "objective": "eval_return",
        "wandb": {"offline": True},
    }
    trials = tuner.run_study("corridor.yaml", overrides=further)
    best = trials.attrs["best"]
    assert (len(trials), trials.attrs["folder"]) == (4, FOLDER)
    assert trials.score.max() == best["score"] == -4  # straight down the corridor
    assert len(list(Path(FOLDER, "wandb").glob("offline-run-*"))) > len(trials)

    page = Path(cli("report", FOLDER, "--json").json["file"]).resolve()
    with chromium(tmp_path / "profile") as browser:
        assert visit(browser, page) == {page.as_uri()}
        assert browser.get_log("browser") == []

    Path("sweep.yaml").write_text(SWEEP)
    to = ("--env", "corridor:Corridor", "--algorithm", "dqn", "--set", "steps=300")
    assert cli("import", "sweep.yaml", *to, "-o", "old.yaml").status == 0
    assert cli("train", "old.yaml", "--out", "runs/old").status == 0
    cli("report", FOLDER, "runs/old", "-o", "table.csv")
    rows = list(csv.DictReader(Path("table.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["basis"] for row in rows] == ["confirmed", "training"]
    assert float(rows[0]["confirmed_mean"]) == best["confirmed"]["mean"]
    told = cli("report", FOLDER, "runs/old", "-o", "table.tex")
    assert "\\toprule" in Path("table.tex").read_text()
    assert "steps" in told.err

    assert cli("export", FOLDER, "-o", "best.yaml").status == 0
    assert cli("train", "best.yaml", "--json").json["score"] == best["score"]
    assert cli("export", FOLDER, "-o", "policy.onnx").status == 0
    session, places = onnxruntime.InferenceSession("policy.onnx"), np.float32([[0], [0.25], [0.75]])
    assert session.run(None, {session.get_inputs()[0].name: places})[0].tolist() == [1, 1, 1]
    assert cli("export", FOLDER, "--format", "sb3", "-o", "zoo.yml").status == 0
    (entry,) = yaml.safe_load(Path("zoo.yml").read_text()).values()
    assert entry["learning_rate"] in (rate := best["params"]["learning_rate"], f"lin_{rate}")
