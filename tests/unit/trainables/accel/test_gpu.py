"""The GPU path: what a CPU can prove of it, and then what needs a GPU. None of it needs Ray."""

import contextlib
import gc
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from building import learner, random_batch, trained, training
from trainables.accel import accelerate, cuda_graph, device
from trainables.accel.native.record import record
from trainables.common.data import Batch
from trainables.networks.convolutions import Convolutions
from trainables.networks.factory import LayerFactory
from trainables.replay.ring import DeviceRing
from trainables.training import replay_building

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CUDA = torch.device("cuda")
CASES = [
    ("dqn", "CartPole-v1", {"n_steps": 3}),
    (
        "dqn",
        {"id": "toys:Lamp", "frame_stack": 2},
        {"features_dim": 8, "center_pixels": True, "buffer_size": 64},
    ),
    ("td3", "Pendulum-v1", {"train_freq": 4, "gradient_steps": 4}),
    ("sac", "Pendulum-v1", {}),
]
BRIEFLY = {"eval": {"episodes": 1, "max_steps": 3}, "seeds": 2}


def test_cuda_is_chosen_when_present_and_allowed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("CXX", "no-such-compiler")
    on_gpu = accelerate.Accelerator(compile=True)
    assert (on_gpu.device, on_gpu.compiling) == (CUDA, True)
    assert accelerate.Accelerator(compile=False, allow_gpu=False).device.type == "cpu"


def test_tf32_is_on_while_training_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with accelerate.Accelerator(compile=False).active():
        assert torch.backends.cuda.matmul.allow_tf32
        assert torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize("shape", [(3,), (2, 6, 6)])
@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac"])
def test_an_update_is_one_graph_over_state_that_stays_in_place(algorithm, shape):
    model = learner(algorithm, shape=shape)
    before, batch = dict(model.state), Batch(*map(torch.from_numpy, random_batch(model)))
    calls = record(lambda: model.update(model.state, batch, True))  # refuses any read of a value
    written = {
        call.out.address for call in calls if call.in_place and not call.out.buffer.temporary
    }
    assert {model.state[key].data_ptr() for key in model.networks} <= written
    assert written <= {tensor.data_ptr() for tensor in before.values()}
    assert all(model.state[key] is tensor for key, tensor in before.items())


@pytest.mark.parametrize("seeds", [1, 3])
def test_off_the_cpu_all_seeds_share_each_convolution(seeds):
    layer, random = (
        Convolutions((2, 9, 8), [(4, 3, 2), (5, 2, 1)], LayerFactory()),
        torch.Generator().manual_seed(0),
    )
    shapes = [(6, 9, 8, 2), *(parameter.shape for parameter in layer.parameters)]
    inputs = [torch.randn(seeds, *shape, generator=random) for shape in shapes]
    assert_close(layer.as_groups(*inputs), layer.seed_by_seed(*inputs), rtol=1e-4, atol=1e-4)
    elsewhere = [tensor.to("meta") for tensor in inputs]
    assert [call.name for call in record(lambda: layer(*elsewhere))].count("convolution") == 2


@pytest.mark.parametrize(("algorithm", "env", "params"), CASES)
def test_the_loop_reads_nothing_from_the_device_but_actions(monkeypatch, algorithm, env, params):
    """Meta tensors have no values to read, and do not mix with tensors made on the CPU."""
    meta, make = torch.device("meta"), accelerate.Accelerator.__init__

    def on_meta(self, **options):
        make(self, **options)
        self.device = meta

    monkeypatch.setattr(accelerate.Accelerator, "__init__", on_meta)
    monkeypatch.setattr(replay_building, "has_room_for_replay", lambda *_: True)
    monkeypatch.setattr(torch, "Generator", lambda _, made=torch.Generator: made())
    monkeypatch.setattr(device.DeviceArray, "get", lambda held: np.zeros(held.tensor.shape))
    params = params | {"learning_starts": 28, "center_pixels": False}
    run = training(algorithm, env, 100, params, seeds=2)
    for _ in range(32):
        run.loop.step()
    assert run.learner.updates == 4
    assert run.loop.replay.sample(4, 0)[1].observation.device == meta


@pytest.mark.parametrize(("algorithm", "env", "params"), CASES)
def test_replay_as_tensors_trains_as_replay_as_arrays_does(monkeypatch, algorithm, env, params):
    host = trained(algorithm, env, 108, params, **BRIEFLY)
    monkeypatch.setattr(replay_building, "has_room_for_replay", lambda *_: True)
    moved = trained(algorithm, env, 108, params, **BRIEFLY)
    assert isinstance(moved.loop.replay.sample(4, 0)[1].observation, torch.Tensor)
    assert_close(moved.learner.state, host.learner.state, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("gigabytes", "share", "free", "fits"),
    [
        (19, None, 40, True),
        (11, None, 20, False),
        (8, 0.25, 40, False),
        (29, 1, 40, True),
        (8, 1, 10, False),
    ],
)
def test_replay_goes_to_the_card_where_it_fits(monkeypatch, gigabytes, share, free, fits):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free * 10**9, 40 * 10**9))
    assert device.has_room_for_replay(CUDA, gigabytes * 10**9, share) == fits
    assert not device.has_room_for_replay(torch.device("cpu"), 1, share)


def test_replay_stays_on_the_host_if_the_card_fills_up_meanwhile(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(replay_building, "has_room_for_replay", lambda *_: True)
    monkeypatch.setattr(DeviceRing, "_zeros", full)
    run = trained("dqn", "CartPole-v1", 110)
    assert isinstance(run.loop.replay.sample(4, 0)[1].observation, np.ndarray)


def test_a_failed_capture_goes_on_eagerly_from_untouched_state(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("operation not permitted when stream is capturing\nand much more")

    stream = SimpleNamespace(wait_stream=lambda _: None)
    stand_ins = {"CUDAGraph": object, "graph": refuse, "current_stream": lambda: stream}
    for name, value in (stand_ins | {"stream": contextlib.nullcontext, "set_stream": id}).items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(cuda_graph, "_stream", lambda: stream)
    monkeypatch.setattr(cuda_graph, "_failures", [])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    accelerator, total = accelerate.Accelerator(compile=True), torch.zeros(())
    run = accelerator.bind(lambda: total.add_(1), [total])
    assert total == 0
    run(2)
    assert total == 2
    (notice,) = accelerator.notices
    assert notice.startswith("Capturing a CUDA graph failed")
    assert "\n" not in notice
    later = accelerate.Accelerator(compile=True)
    later.bind(pytest.fail, [])
    assert "an earlier capture" in later.notices[0]


@needs_gpu
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    ("algorithm", "env", "mark"),
    [("dqn", "MatchPicture", 1), ("td3", "Lopsided", -0.1), ("sac", "Lopsided", -0.3)],
)
def test_learns_on_a_gpu(algorithm, env, mark, compile):
    params = {"learning_rate": 0.01, "features_dim": 16}
    run = trained(algorithm, f"toys:{env}", 800, params, resources={}, compile=compile)
    assert run.accelerator.device.type == "cuda"
    assert run.accelerator.compiling == compile
    assert run.reports[-1].metrics["eval_return"] >= mark


@needs_gpu
@pytest.mark.parametrize(("algorithm", "env", "params"), CASES)
def test_a_graph_matches_eager_and_an_update_never_waits(algorithm, env, params):
    params = params | {"adam_eps": 1e-3}
    eager, graphed = (
        trained(algorithm, env, 120, params, resources={}, compile=compile, **BRIEFLY)
        for compile in (False, True)
    )
    assert graphed.accelerator.compiling, graphed.accelerator.notices
    for key in eager.learner.networks:
        assert_close(graphed.learner.state[key], eager.learner.state[key], rtol=1e-2, atol=1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        _, batches = graphed.loop.replay.sample(graphed.loop._samples_per_draw, 1)
        graphed.learner.learn(batches, 120)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert batches.observation.is_cuda


@needs_gpu
def test_a_real_failure_to_capture_leaves_the_card_usable():
    code = """
import torch
from trainables.accel.accelerate import Accelerator
accelerator, total = Accelerator(compile=True), torch.zeros((), device="cuda")
accelerator.bind(lambda: total.add_(total.item() + 1), [total])(2)
print(total.item(), len(accelerator.notices))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "3.0 1\n"


@needs_gpu
def test_the_cards_memory_returns_to_its_baseline_after_each_trial():
    def after_trial(width):
        params = {"net_arch": [width, width]}
        trained("sac", "Pendulum-v1", 110, params, resources={}, compile=True, **BRIEFLY).close()
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_allocated()

    baseline = after_trial(32)  # cuBLAS keeps the workspaces that the first trial made
    assert [after_trial(width) for width in (512, 64)] == [baseline] * 2
