import pytest
import torch
from building import learner, random_batch, trained, training
from torch.testing import assert_close

from trainables import accelerate

needs_compiler = pytest.mark.skipif(not accelerate.has_compiler(), reason="no C++ compiler")


def after_updates(algorithm, **options):
    model = learner(algorithm, **options)
    with model.accelerator.active():
        for seed in range(10):
            model.learn(random_batch(model, seed), 100 * seed)
    return model


@needs_compiler
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("dqn", {"double": True, "dueling": True, "layer_norm": True, "shape": (2, 6, 6)}),
        ("td3", {}),
        ("sac", {}),
    ],
)
def test_compiled_matches_eager_and_is_reused_for_other_numbers(algorithm, options):
    options = options | {"seeds": (0, 1), "features_dim": 8, "adam_eps": 1e-4}
    sizes = []
    for numbers in ({"learning_rate": 0.01}, {"learning_rate": 0.003, "tau": 0.5}):
        eager, compiled = (
            after_updates(algorithm, compile=compile, lr_schedule="linear", **options, **numbers)
            for compile in (False, True)
        )
        assert compiled.accelerator.compiling, compiled.accelerator.notices
        assert_close(compiled.state, eager.state, rtol=1e-3, atol=1e-4)
        sizes.append(len(accelerate._compiled))
    assert sizes[0] == sizes[1] > 0


def test_without_a_compiler_train_says_so_in_one_line_and_records_it(cli, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    outcome = cli("train", "cartpole", "--set", "steps=1100", "--set", "compile=true", "--json")
    assert outcome.json["compiled"] is False
    assert [line for line in outcome.err.splitlines() if "C++" in line] == [accelerate.NO_COMPILER]
    assert cli("export", outcome.json["folder"], "--json").json["compile"] is False


@needs_compiler
def test_a_failed_compilation_goes_on_eagerly(monkeypatch):
    def broken(*_):
        raise RuntimeError("Python.h is missing\nand much more")

    monkeypatch.setattr(accelerate, "_compile", broken)
    fallen, eager = after_updates("sac", compile=True), after_updates("sac")
    assert_close(fallen.state, eager.state, rtol=0, atol=0)
    (notice,) = fallen.accelerator.notices
    assert "Python.h is missing" in notice
    assert "\n" not in notice


@pytest.mark.parametrize(("cpu", "threads"), [(2, 2), (0.5, 1)])
def test_one_thread_for_each_allotted_core(cpu, threads):
    training("dqn", "CartPole-v1", 100, resources={"cpu": cpu}).advance()
    assert torch.get_num_threads() == threads


def test_cuda_is_chosen_when_present_and_allowed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert accelerate.Accelerator(compile=False).device.type == "cuda"
    assert accelerate.Accelerator(compile=False, allow_gpu=False).device.type == "cpu"


@pytest.mark.parametrize("shape", [(3,), (2, 6, 6)])
@pytest.mark.parametrize("algorithm", ["dqn", "td3", "sac"])
def test_update_reads_no_value_and_stays_on_its_device(algorithm, shape):
    """Meta tensors have no values, and do not mix with tensors made on the CPU."""
    model = learner(algorithm, shape=shape)
    state = {key: value.to("meta") for key, value in model.state.items()}
    batch = random_batch(model)
    versions = {key: state[key]._version for key in model.networks}
    model.update(state, type(batch)(*(torch.from_numpy(f).to("meta") for f in batch)), True)
    assert all(state[key]._version > version for key, version in versions.items())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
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
