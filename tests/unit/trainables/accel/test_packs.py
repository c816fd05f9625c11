import numpy as np
import pytest
from safetensors.numpy import load

from packed import Heard, alone, jobs


@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac", "ppo"])
def test_on_a_gpu_a_packed_and_resumed_run_is_close_to_the_same_run_alone(
    card, tmp_path, algorithm
):
    env = "CartPole-v1" if algorithm == "dqn" else "Pendulum-v1"
    rows = [{"learning_rate": 1e-3, "gamma": 0.5}, {"learning_rate": 1e-4, "lr_schedule": "linear"}]
    shared = {"n_steps": 12, "n_epochs": 1} if algorithm == "ppo" else {}
    members = jobs(tmp_path, algorithm, env, rows, shared, steps=26, resources={"gpu": 1})
    heard = Heard()
    assert not heard.run(members, lambda pack: pack.suspend() if heard.steps[0] >= 22 else None)
    assert not heard.run([heard.resumed(job) for job in members])
    for run, (weights, *_) in alone(members).items():
        for name, packed in load(heard.said[run][0]).items():
            np.testing.assert_allclose(packed, load(weights)[name], atol=5e-4)
