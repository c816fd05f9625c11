"""Training on a CUDA device: a simulated one, and a real one where there is one.

`python -m benchmarks.gpu` runs this file, so it imports nothing of `tuner`, and no Ray.
"""

import gc
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from building import ON_CPU
from paths import EXAMPLES, ROOT
from trainables.accel.accelerate import Accelerator
from trainables.accel.gpus import GpuFault, gpu_fault, usable_cards
from trainables.algorithms import ALGORITHMS
from trainables.common.store import Store
from trainables.config import TrainingConfig
from trainables.training.checkpoint import Checkpoints
from trainables.training.suite import build_training

real_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
STEPS = 24
LOOP = {"batch_size": 4, "learning_starts": 12, "train_freq": 4, "gradient_steps": 2, "n_steps": 4}
SMALL = LOOP | {"net_arch": [8], "n_epochs": 1, "lr_schedule": "linear", "adam_eps": 1e-3}
PICTURES = {"id": "toys:Lamp", "frame_stack": 2}


def config(algorithm, env=None, params=None, **keys):
    if kind := ALGORITHMS.get(algorithm):
        small = {key: SMALL[key] for key in SMALL.keys() & kind.params_type.model_fields}
    else:
        small = {} if algorithm == "gpu_users:Dice" else LOOP
    settings = {
        "algorithm": algorithm,
        "env": env or ("CartPole-v1" if getattr(kind, "discrete", True) else "Pendulum-v1"),
        "params": small | (params or {}),
        "steps": STEPS,
        "seeds": 2,
        "compile": True,
        "eval": {"episodes": 1, "max_steps": 2},
    }
    return settings | keys


def train(settings, until=None, checkpoint=None):
    run = build_training(TrainingConfig.model_validate(settings))
    if checkpoint:
        store, name = checkpoint
        Checkpoints(store, "run").load(name, run)
    while run.steps < (until or settings["steps"]):
        run.report = run.advance()
    return run


def saved(run, folder):
    return Store(str(folder)), Checkpoints(Store(str(folder)), "run").save(run)


OPTIONS = {
    "pictures": config("dqn", PICTURES, {"features_dim": 8, "center_pixels": True}),
    "rainbow": config(
        "dqn", params={"double": True, "dueling": True, "noisy": True, "replay": "proportional"}
    ),
    "recurrent": config("dqn", params={"recurrent": {"length": 2, "width": 4}}),
    "normalised": config(
        "td3",
        params={"normalize_observations": True, "normalize_rewards": True, "network": "spectral"},
    ),
    "masked": config("dqn", "masked:Strict"),
    "masked ppo": config("ppo", "masked:Strict", {"target_kl": 0.001}),
    "own network": config("ppo", params={"features_extractor_class": "extractors:Plain"}),
}
BUILT_IN = {name: config(name) for name in ALGORITHMS} | OPTIONS
OWN = {name: config(name) for name in ("sarsa:ExpectedSarsa", "gpu_users:Jitter", "gpu_users:Dice")}


def each(cases):
    return pytest.mark.parametrize("settings", cases.values(), ids=cases)


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@each(BUILT_IN)
def test_graphs_train_as_eager_does_and_resume_exactly(card, settings, tmp_path):
    whole = train(settings, until=18)
    checkpoint = saved(whole, tmp_path)
    while not whole.done:
        whole.advance()
    (accelerator,) = whole.accelerators
    assert (accelerator.device.type, accelerator.compiling) == ("cuda", True), accelerator.notices
    assert all(tensor.is_cuda for tensor in whole.learner.state.values())
    assert train(settings, checkpoint=checkpoint).weights() == whole.weights()
    eager = train(settings | {"compile": False})
    tolerance = {"rtol": 0, "atol": 0} if card else {"rtol": 1e-2, "atol": 1e-4}
    assert_close(whole.tensors(), eager.tensors(), **tolerance)
    assert card is None or (card.replays > 0 and card.unrepeatable == set())


@each({name: BUILT_IN[name] for name in ("dqn", "pictures")})
def test_without_noise_in_its_updates_a_card_learns_what_the_cpu_does(card, settings):
    on_cpu = train(settings | ON_CPU | {"compile": False})
    assert_close(train(settings).tensors(), on_cpu.tensors(), rtol=1e-2, atol=1e-4)


@each(OWN)
def test_own_code_is_seeded_and_resumes_exactly(card, settings, tmp_path):
    whole = train(settings)
    torch.rand(1, device="cuda")  # as another trial in the same worker would
    resumed = train(settings, checkpoint=saved(train(settings, until=18), tmp_path))
    assert resumed.weights() == whole.weights()
    assert resumed.report.episodes == whole.report.episodes


def test_own_seeds_draw_apart_from_each_other_and_from_the_process(card):
    before = torch.cuda.get_rng_state_all()
    first, second = train(OWN["gpu_users:Dice"]).report.episodes
    assert first != second
    assert train(OWN["gpu_users:Dice"] | {"seed": 1, "seeds": 1}).report.episodes == [second]
    assert_close(torch.cuda.get_rng_state_all(), before)


@pytest.mark.parametrize("there", [True, False], ids=["to the card", "to the CPU"])
@each({"sac": config("sac")} | OWN)
def test_a_checkpoint_moves_between_devices(card, settings, there, tmp_path):
    settings = settings | {"compile": False, "seeds": 1}
    before, after = (ON_CPU, {}) if there else ({}, ON_CPU)
    # A tensor that a new model lacks, and that was saved on a CPU, has no known place on a card.
    until = 12 if there and settings["algorithm"] == "gpu_users:Jitter" else 18
    moved = train(settings | after, checkpoint=saved(train(settings | before, until), tmp_path))
    assert (moved.done, moved.accelerator.device.type) == (True, "cuda" if there else "cpu")


@each({name: BUILT_IN[name] for name in ("dqn", "pictures", "sac", "td3")})
def test_sampling_and_updating_never_wait_for_the_card(card, settings):
    run = train(settings)
    torch.cuda.set_sync_debug_mode("error")
    try:
        _, batches = run.loop.replay.sample(run.loop._samples_per_draw, 1)
        run.learner.learn(batches, STEPS)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert batches.observation.is_cuda


def test_the_cards_memory_returns_to_its_baseline_after_each_trial(card):
    def after_trial(width):
        train(config("dqn", params={"net_arch": [width, width]})).close()
        gc.collect()
        return torch.cuda.memory_allocated()

    baseline = after_trial(8)  # cuBLAS keeps the workspaces that the first trial made
    assert after_trial(128) == baseline


def test_a_tensor_larger_than_the_card_is_the_runs_own_fault(card):
    first, *_ = usable_cards()
    with pytest.raises(torch.OutOfMemoryError) as raised:
        torch.empty(2 * first.memory, dtype=torch.uint8, device="cuda")
    assert gpu_fault(raised.value) is GpuFault.ERROR


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.ones(()).add_(x.sum()),
        lambda x: x.normal_(generator=torch.Generator()),
        lambda x: torch.ones(2).normal_(generator=torch.Generator("cuda")),
        lambda x: np.asarray(x * 2),
        lambda x: torch.nn.Linear(2, 1)(x),
    ],
)
def test_the_simulation_refuses_what_a_gpu_refuses(card, mistake):
    on_card = torch.ones(2, device="cuda")
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(on_card)


def test_a_graph_keeps_what_python_gave_it_at_capture(card):
    accelerator, total, steps = Accelerator(compile=True), torch.zeros((), device="cuda"), [1]
    run = accelerator.bind(lambda: total.add_(steps[0]), [total])
    steps[0] = 100
    run(3)
    assert total.item() == 3


@real_gpu
@pytest.mark.gpu
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    ("algorithm", "env", "mark"),
    [("dqn", "MatchPicture", 1), ("td3", "Lopsided", -0.1), ("sac", "Lopsided", -0.3)],
)
def test_learns_on_a_real_gpu(algorithm, env, mark, compile):
    params = {"learning_rate": 0.01, "features_dim": 16, "net_arch": [16], "batch_size": 16}
    settings = {"algorithm": algorithm, "env": f"toys:{env}", "steps": 800, "compile": compile}
    run = train(settings | {"params": params | {"train_freq": 1}})
    assert (run.accelerator.device.type, run.accelerator.compiling) == ("cuda", compile)
    assert run.report.metrics["eval_return"] >= mark


@real_gpu
@pytest.mark.gpu
@pytest.mark.parametrize(
    ("code", "printed"),
    [
        (
            "accelerator.bind(lambda: total.add_(total.item() + 1), [total])(2)\n"
            "print(total.item(), len(accelerator.notices))",
            "3.0 1",
        ),
        (
            "try: total.view(1)[total.view(1).long() + 5].item()\n"
            "except Exception as error: print(gpus.gpu_fault(error).name)\n"
            "try: gpus.usable_cards()\n"
            "except gpus.GpuUnusable: print('unusable')",
            "ERROR unusable",
        ),
    ],
    ids=["a failed capture leaves the card usable", "a failed kernel does not"],
)
def test_real_faults_in_a_process_of_their_own(code, printed):
    start = """import torch
from trainables.accel import accelerate, gpus
accelerator, total = accelerate.Accelerator(compile=True), torch.zeros((), device="cuda")
"""
    output = subprocess.check_output([sys.executable, "-c", start + code], text=True, cwd=ROOT)
    assert " ".join(output.split()) == printed
