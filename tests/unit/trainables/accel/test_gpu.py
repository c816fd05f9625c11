"""Choices that are made for a GPU, on a simulated one. `test_on_a_card.py` trains there."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from building import learner, random_batch, trained, training
from simulated_cuda import simulated_cuda
from small_configs import config
from trainables.accel import accelerate, device
from trainables.accel.native.record import record
from trainables.common.data import Batch
from trainables.networks.convolutions import Convolutions
from trainables.networks.factory import LayerFactory
from trainables.replay.ring import DeviceRing
from trainables.training import replay_building
from trainables.training.suite import build_training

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


@pytest.fixture
def matmul():
    """Ends with PyTorch's own defaults, whatever the test has set."""
    with simulated_cuda():
        yield torch.backends.cuda.matmul
    torch.backends.fp32_precision = "none"
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.fp32_precision = "none"


def test_tf32_is_on_while_training_on_a_gpu_and_either_setting_can_be_read(matmul):
    with accelerate.Accelerator(compile=False).active():
        assert (matmul.allow_tf32, matmul.fp32_precision) == (True, "tf32")
        assert torch.backends.cudnn.allow_tf32
    assert (matmul.allow_tf32, matmul.fp32_precision) == (False, "none")


@pytest.mark.parametrize("precision", ["tf32", "ieee"])
@pytest.mark.parametrize("owner", [torch.backends, torch.backends.cuda.matmul])
def test_a_precision_that_a_user_has_set_is_kept(matmul, owner, precision):
    owner.fp32_precision = precision
    with accelerate.Accelerator(compile=False).active():
        assert matmul.fp32_precision == precision
    assert matmul.fp32_precision == precision


def test_a_precision_that_a_users_constructor_sets_is_kept(matmul):
    accelerator = accelerate.Accelerator(compile=False)
    with accelerator.active():
        matmul.fp32_precision = "ieee"
    with accelerator.active():
        assert (matmul.allow_tf32, matmul.fp32_precision) == (False, "ieee")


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
def test_replay_goes_to_the_card_where_it_fits(gigabytes, share, free, fits):
    with simulated_cuda(40 * 10**9) as card:
        card.taken_by_others = (40 - free) * 10**9
        assert device.has_room_for_replay(CUDA, gigabytes * 10**9, share) == fits
    assert not device.has_room_for_replay(torch.device("cpu"), 1, share)


@pytest.mark.parametrize("gpu", [0.5, None])
def test_the_tasks_of_a_list_divide_the_trials_share(monkeypatch, gpu):
    monkeypatch.setattr(device, "CONTEXT_BYTES", 0)
    tasks = [{"id": "toys:MatchPicture", "score_range": [0, 1]}] * 4
    params = {"conv_layers": [[2, 3, 2]], "features_dim": 2, "buffer_size": 10_000}
    settings = config(env=tasks, params=params, steps=10_000, resources={"gpu": gpu})
    with simulated_cuda() as card:
        run = build_training(settings)
        one_task = card.allocated // len(run.storages)
    with simulated_cuda(total=7 * one_task) as card:
        run = build_training(settings)
        assert 2 * one_task <= card.allocated + 4 < card.total / 2


def test_replay_stays_on_the_host_if_the_card_fills_up_meanwhile(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(replay_building, "has_room_for_replay", lambda *_: True)
    monkeypatch.setattr(DeviceRing, "_zeros", full)
    run = trained("dqn", "CartPole-v1", 110)
    assert isinstance(run.loop.replay.sample(4, 0)[1].observation, np.ndarray)


def test_a_failed_capture_goes_on_eagerly_from_untouched_state():
    with simulated_cuda():
        accelerator, total = accelerate.Accelerator(compile=True), torch.zeros((), device="cuda")
        run = accelerator.bind(lambda: total.add_(total.item() + 1), [total])
        assert total == 0
        run(2)
        assert total == 3
        (notice,) = accelerator.notices
        assert notice.startswith("Capturing a CUDA graph failed")
        later = accelerate.Accelerator(compile=True)
        later.bind(pytest.fail, [])
        assert "an earlier capture" in later.notices[0]


def test_a_full_card_is_no_reason_to_stop_compiling():
    with simulated_cuda() as card:
        accelerator, total = accelerate.Accelerator(compile=True), torch.zeros((), device="cuda")
        card.taken_by_others = card.free
        with pytest.raises(torch.OutOfMemoryError):
            accelerator.bind(lambda: total.add_(1), [total])
