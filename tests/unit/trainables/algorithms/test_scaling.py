import numpy as np
import pytest
import torch
from safetensors.torch import load

from building import toy, trained


def test_normalisation_goes_with_the_weights_and_leaves_the_score_in_real_units():
    params = {"normalize_observations": True, "normalize_rewards": True, "gamma": 0.5}
    env = toy("Constant", reward=800, clock=1000) | {"n_envs": 2}
    run = trained("dqn", env, 400, params | {"learning_starts": 400})
    saved, model = load(run.weights()), run.learner
    assert saved["observation_mean"].item() == pytest.approx(1500, rel=1e-4)
    seen = model.inputs(model.state, torch.tensor([[[0.0], [3000.0], [1e9]]]))
    assert seen.ravel().tolist() == pytest.approx([-(1.8**0.5), 1.8**0.5, 10], rel=1e-3)
    spread = np.std([800, 1200, 1400, 1500])  # of the discounted returns
    scaled = model.scaling.rewards(model.state, torch.tensor([[800.0]]), n_steps=1)
    assert scaled.item() == pytest.approx(800 / spread, rel=1e-3)
    assert run.reports[-1].metrics["score"] == run.reports[-1].metrics["eval_return"] == 3200


def test_pixels_are_centred_on_the_warm_up_and_scaled():
    params = {"center_pixels": True, "pixel_scale": 51, "learning_starts": 600, "features_dim": 8}
    model = trained("dqn", "toys:MatchPicture", 610, params).learner
    inputs = model.inputs(model.state, torch.full((1, 1, 3, 8, 9), 255, dtype=torch.uint8))[0, 0]
    assert inputs[0, 0, 0] == 5
    assert inputs[0, 1, 1].item() == pytest.approx(5 * 2 / 3, abs=0.3)  # lit a third of the time
