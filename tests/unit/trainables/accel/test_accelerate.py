"""Whole learners: compiled against eager, and several seeds or updates against one."""

import gc
import time
import weakref

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from building import learner, needs_compiler, random_batch, trained, training
from trainables.accel import accelerate
from trainables.accel.native.instructions import TorchFallback
from trainables.common.data import Batch
from trainables.training import loop

ALGORITHMS = ["dqn", "td3", "ddpg", "sac", "sac", "dqn", "td3", "dqn"]
SHAPES = [
    {"net_arch": [64, 64], "batch_size": 64},
    {"net_arch": [37, 5, 19], "batch_size": 7, "activation_fn": "tanh", "layer_norm": True},
    {"net_arch": [], "batch_size": 1, "shape": (1,), "max_grad_norm": 0.1},
    {"shape": (2, 9, 8), "conv_layers": [[8, 3, 2], [5, 2, 1]], "activation_fn": "elu"},
]


def after_updates(algorithm, updates=10, **options):
    model = learner(algorithm, **options)
    with model.accelerator.active():
        for seed in range(updates):
            model.learn(random_batch(model, seed), 100 * seed)
    return model


@needs_compiler
@pytest.mark.parametrize(("algorithm", "options"), list(zip(ALGORITHMS, SHAPES * 2, strict=True)))
def test_compiled_matches_eager_and_never_returns_to_python(algorithm, options):
    options = options | {"seeds": (0, 1), "features_dim": 8, "adam_eps": 1e-4}
    options |= {"learning_rate": 0.003, "lr_schedule": "linear"}
    if algorithm == "dqn":
        options |= {"double": True, "dueling": True}
    eager, compiled = (after_updates(algorithm, compile=c, **options) for c in (False, True))
    assert_close(compiled.state, eager.state, rtol=1e-3, atol=1e-4)
    seen = random_batch(eager).observation
    assert_close(compiled.outputs(seen), eager.outputs(seen), rtol=1e-3, atol=1e-4)
    assert compiled.accelerator.compiling, compiled.accelerator.notices
    programs = [*compiled._updaters.values(), *(one.run for one in compiled._policies.values())]
    assert not [one for p in programs for one in p.instructions if isinstance(one, TorchFallback)]


@needs_compiler
@pytest.mark.parametrize(
    ("algorithm", "env", "params"),
    [
        ("dqn", "CartPole-v1", {"replay": "proportional", "target_update_interval": 20}),
        ("dqn", "toys:MatchPicture", {"features_dim": 8, "center_pixels": True}),
        ("td3", "Pendulum-v1", {"train_freq": 4, "gradient_steps": 4}),
        ("sac", "Pendulum-v1", {"max_grad_norm": 1}),
    ],
)
def test_a_batched_seed_matches_the_same_seed_alone(algorithm, env, params):
    """Bit for bit, over a hundred updates. `algorithms/test_base.py` has the eager case."""
    keys = {"compile": True, "eval": {"episodes": 1, "max_steps": 5}}
    params = params | {"net_arch": [70, 64], "batch_size": 32, "adam_eps": 1e-4}
    three = trained(algorithm, env, 200, params, seed=4, seeds=3, **keys).learner
    alone = trained(algorithm, env, 200, params, seed=5, **keys).learner
    assert alone.updates == 100
    for key in alone.networks:
        assert_close(three.state[key][1:2], alone.state[key], rtol=0, atol=0)
        assert not torch.allclose(three.state[key][0], three.state[key][1])


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=needs_compiler)])
@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac"])
def test_updates_taken_together_equal_those_taken_one_by_one(algorithm, compile):
    # PyTorch draws normal noise 16 at a time, so with this batch the draws are the same too.
    options = {"seeds": (0, 1), "batch_size": 8, "compile": compile}
    apart, together = learner(algorithm, **options), learner(algorithm, **options)
    batches = [random_batch(apart, seed) for seed in range(6)]
    for batch in batches:
        apart.learn(batch, 0)
    for three in (batches[:3], batches[3:]):
        together.learn(Batch(*(np.concatenate(field, 1) for field in zip(*three, strict=True))), 0)
    assert together.updates == 6
    assert_close(together.state, apart.state)


@needs_compiler
@pytest.mark.parametrize(
    ("params", "most_bytes", "calls"),
    [({}, 2**18, [12]), ({}, 5 * 16 * 16, [4] * 3), ({"replay": "proportional"}, 2**18, [1] * 12)],
)
def test_a_round_of_updates_is_one_call(monkeypatch, params, most_bytes, calls):
    made, call = [], accelerate.Program.__call__
    monkeypatch.setattr(accelerate.Program, "__call__", lambda p, n: (made.append(n), call(p, n)))
    monkeypatch.setattr(loop, "MAX_BYTES_DRAWN", most_bytes)
    params = params | {"gradient_steps": 12, "train_freq": 10, "learning_starts": 9}
    run = training("dqn", "CartPole-v1", 200, params | {"exploration_final_eps": 1}, compile=True)
    assert run.advance().steps == 10
    assert made == calls
    assert run.learner.updates == 12


@needs_compiler
def test_compiling_for_an_evaluation_counts_as_training_time(monkeypatch):
    clock, load = [0.0], accelerate.library.load
    monkeypatch.setattr(time, "perf_counter", lambda: clock.append(clock[-1] + 1e-6) or clock[-1])
    monkeypatch.setattr(accelerate.library, "load", lambda c: clock.append(100) or load(c))
    run = training("dqn", "CartPole-v1", 100, compile=True, eval={"every": 5})
    run.advance()
    assert run.seconds >= run.accelerator.compile_seconds > 99


def test_without_a_compiler_train_says_so_in_one_line_and_records_it(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    sets = ("--set", "steps=1010", "--set", "compile=true", "--set", "resources.gpu=0")
    outcome = cli("train", "cartpole", *sets, "--json")
    assert outcome.json["compiled"] is False
    assert [line for line in outcome.err.splitlines() if "C++" in line] == [accelerate.NO_COMPILER]
    assert cli("export", outcome.json["folder"], "--json").json["compile"] is False


def test_a_failed_compilation_goes_on_eagerly(monkeypatch, write):
    broken = write("#!/bin/sh\necho 'fatal error: no cc1plus\nand much more' >&2\nexit 1", "c++")
    broken.chmod(0o755)
    monkeypatch.setenv("CXX", str(broken))
    fallen, eager = after_updates("sac", compile=True), after_updates("sac")
    assert_close(fallen.state, eager.state, rtol=0, atol=0)
    (notice,) = fallen.accelerator.notices
    assert "no cc1plus" in notice
    assert "\n" not in notice


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=needs_compiler)])
def test_denormals_are_flushed_while_training_and_only_then(compile):
    """A dead unit's gradient is zero, so Adam's moment for it decays without end."""
    model = learner("dqn", compile=compile)
    model.state["q"].zero_()
    model.state["q.mean"].fill_(1.2e-38)
    with model.accelerator.active():
        model.learn(random_batch(model), 0)
    moments = model.state["q.mean"].abs()
    assert (moments == 0).any()
    assert not ((moments > 0) & (moments < 1.17e-38)).any()
    assert torch.tensor(1.2e-38) / 2 > 0


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=needs_compiler)])
def test_a_closed_training_is_freed_without_the_garbage_collector(compile):
    run = trained("sac", "toys:Lopsided", 110, compile=compile)
    held = [
        weakref.ref(run.learner.state["critic"].untyped_storage()),
        weakref.ref(run.loop.replay),
    ]
    gc.disable()
    try:
        run.close()
        del run
        assert [reference() for reference in held] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(("cpu", "threads"), [(2, 2), (0.5, 1)])
def test_one_thread_for_each_allotted_core(cpu, threads):
    training("dqn", "CartPole-v1", 100, resources={"cpu": cpu}).advance()
    assert torch.get_num_threads() == threads
