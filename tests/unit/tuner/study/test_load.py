"""Loading a study file, directly and through `tuner check`."""

import pytest

from tuner.core.errors import InputError
from tuner.study.load import load_study
from tuner.study.plan import plan_search

HEAD = "algorithm: dqn\nenv: CartPole-v1\nsteps: 1000\n"
PARAMS = HEAD + "params:\n  "
PONG = "algorithm: dqn\nsteps: 1000\nenv:\n  id: ALE/Pong-v5\n  "
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "trails: 3", 4, "Did you mean 'trials'"),
        (HEAD + "gamma: 0.9", 4, "under params"),
        (PARAMS + "learning_rat: 0.1", 5, "Did you mean 'learning_rate'"),
        (PARAMS + "ent_coef: 0.1", 5, "belongs to sac"),
        (PARAMS + "dropout: 0.1", 5, "network: {dropout"),
        (PARAMS + "replay: [rank]", 5, "mapping, not ['rank']. To search"),
        (PARAMS + "recurrent: lstm", 5, "Write true"),
        (PARAMS + "train_freq: episode", 5, "Write [1, episode]"),
        (
            "algorithm: dqn\nenv: [CartPole-v1]\nsteps: 9\nbaseline: {env.n_envs: 2}",
            4,
            "from env.0 on",
        ),
        (PARAMS + "net_arch: [[8, 8], [9, 9]]", 5, "{choice: [["),
        (HEAD.replace("dqn", "{choice: [{dqn: {tau: 1}}]}"), 1, "{name: sac, params: {...}}"),
        (HEAD.replace("dqn", "{choice: [{name: dqn, tau: 1}]}"), 1, "unknown key 'tau'"),
        (HEAD.replace("dqn", "[dqn, sac]"), 1, "{choice: ['dqn', 'sac']}"),
        (PARAMS + "learning_starts: {choice: [1,000, 5,000]}", 5, "Write 1_000"),
        (PARAMS + "gamma: !!float abc", 5, "valid number"),
        (HEAD.replace("CartPole-v1", "toys.py:Constant"), 2, "Name the module, toys,"),
        (HEAD.replace("CartPole-v1", "toys:Labelled"), 2, "--set env.kwargs."),
        (PARAMS + "gamma: 1.5", 5, "less than or equal to 1"),
        (PARAMS + "gamma: .nan", 5, "finite"),
        (PARAMS + "batch_size: true", 5, "expected a number"),
        (PARAMS + "batch_size: 0", 5, "greater than or equal to 1"),
        (PARAMS + "batch_size: [32, 64]", 5, "{choice: [32, 64]}"),
        (PARAMS + "batch_size: {uniform: [32, 64]}", 5, "whole number"),
        (PARAMS + "gamma: {uniform: [0.9, 1.1]}", 5, "Every value that can be drawn"),
        (PARAMS + "gamma: {choice: [0.9, {uniform: [0.5, 2]}]}", 5, "less than or equal to 1"),
        (PARAMS + "gamma: {uniform: [0.99, 0.9]}", 5, "reversed"),
        (PARAMS + "gamma: {unifrom: [0.9, 0.99]}", 5, "Did you mean 'uniform'"),
        (PARAMS + "gamma: {choice: []}", 5, "list of options"),
        (PARAMS + "learning_rate: {loguniform: [-5, -2]}", 5, "not exponents"),
        (PARAMS + "gamma: 0.9\n  gamma: 0.8", 6, "duplicate key"),
        (PARAMS + "conv_layers: [[8, 3, 1]]", 5, "needs images"),
        (HEAD + "params:\n\tgamma: 0.9", 5, "not tabs"),
        (HEAD + "name: !!python/name:os.getcwd", 4, "Remove the tag"),
        (HEAD + "name: ../out", 4, "no slash"),
        (HEAD + "time_limit: soon", 4, "90s"),
        (HEAD + "seed: {int: [0, 9]}", 4, "only algorithm, env and params"),
        (HEAD + "scheduler:\n  name: asha\n  grace: 5", 6, "grace_steps"),
        (HEAD + "search: bayes", 4, "tpe"),
        (HEAD + "baseline:\n  gama: 0.9", 5, "Did you mean 'gamma'"),
        (HEAD + "eval_env: Acrobot-v1", 4, "3 discrete actions"),
        (HEAD.replace("dqn", "sac"), 1, "Use dqn"),
        (HEAD.replace("dqn", "dnq"), 1, "Did you mean 'dqn'"),
        (HEAD.replace("CartPole-v1", "Pendulum-v1"), 1, "td3 or ddpg or sac"),
        (HEAD.replace("CartPole-v1", "CartPol-v1"), 2, "CartPole"),
        (HEAD.replace("CartPole-v1", "nowhere:Env"), 2, "beside the study file"),
        (HEAD.replace("CartPole-v1", "toys:Unbounded"), 2, "unbounded"),
        (HEAD.replace("CartPole-v1", "{id: CartPole-v1, kwargs: {mass: 1}}"), 2, "mass"),
        (HEAD.replace("CartPole-v1", "{id: CartPole-v1, noop_max: 2}"), 2, "Atari games only"),
        (HEAD.replace("CartPole-v1", "{id: CartPole-v1, grayscale: true}"), 2, "from_pixels"),
        (
            HEAD.replace(
                "CartPole-v1", "{id: CartPole-v1, schedules: {gravty: {start: 1, end: 9}}}"
            ),
            2,
            "Did you mean 'gravity'",
        ),
        (HEAD.replace("steps: 1000\n", ""), 1, "steps: is required"),
        (PONG + "kwargs: {frameskip: 1}", 5, "frame_skip"),
        (PONG + "wrappers: [ClipReward]", 5, "takes no wrappers"),
        (PONG + "screen_size: 8\nparams:\n  conv_layers: [[8, 9, 1]]", 7, "8x8"),
        (PONG + "kwargs: {repeat_action_probability: 25}", 5, "less than or equal to 1"),
        (PONG + "kwargs: {repeat_action_probability: {unifrom: [0, 1]}}", 5, "'uniform'"),
        (PONG + "kwargs: {table: {0: 1}}", 5, "keys are text"),
        ("- 1", 1, "a study is a mapping"),
        ("a: &a [*a]", 1, "nested deeper"),
        (BOMB, None, "aliases"),
    ],
)
def test_bad_input_is_refused_with_line_cause_and_fix(write, text, line, words):
    with pytest.raises(InputError) as refusal:
        load_study(path := str(write(text)))
    (message,) = str(refusal.value).splitlines()
    assert message.startswith(f"{path}:{line or ''}")
    assert words in message


def test_all_errors_are_reported_together(cli, write):
    write(PARAMS + "gama: 1\n  tau: 2\n  n_steps: {int: [3, 1]}\ntrials: 0")
    outcome = cli("check", "study.yaml", "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert [line.split(":")[1] for line in outcome.err.splitlines()] == ["5", "6", "7", "8"]


def test_a_bad_key_hides_no_error_of_the_baseline(cli, write):
    lines = cli("check", write(HEAD + "trails: 4\nbaseline: {gama: 3}")).err.splitlines()
    assert [line.split(":")[1] for line in lines] == ["4", "5"]


def test_faults_of_the_yaml_come_with_the_other_errors(cli, write):
    write(
        "algorithm: dqn\nenv: CartPol-v1\nsteps: 9\nsteps: 8\nname: !!python/name:os.getcwd\n"
        "params:\n\tgama: 1\n\tbatch_size: [1, 2]"
    )
    lines = [line.split(":")[1] for line in cli("check", "study.yaml").err.splitlines()]
    assert lines == ["2", "4", "5", "7", "7", "8", "8"]


@pytest.mark.parametrize(
    ("text", "words"),
    [(HEAD + "#" * 10**6, "over 1 MB"), (HEAD + "a: " + "[" * 600 + "]" * 600, "nested deeper")],
    ids=["large", "deep"],
)
def test_a_file_past_the_limits_is_refused(cli, write, text, words):
    outcome = cli("check", write(text))
    assert (outcome.status, words in outcome.err) == (2, True)


@pytest.mark.parametrize("command", ["check", "train", "plan"])
def test_a_replay_that_cannot_fit_is_refused_with_its_line(cli, write, command):
    write(PARAMS.replace("1000", "1e12") + "buffer_size: {logint: [10, 1e12]}")
    outcome = cli(
        command, "study.yaml", *["--set=baseline.buffer_size=1e12"] * (command == "train")
    )
    assert outcome.status == 2
    assert outcome.err.startswith("study.yaml:5: params.buffer_size")
    assert cli("check", "study.yaml", "--cluster").status == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cartpol"], "Did you mean 'cartpole'"),
        (["cartpole", "--set", "params.gamma=7"], "--set params.gamma=7: "),
        (["cartpole", "--set", "steps"], "key=value"),
        (["cartpole", "--set", "resources.cpu=9999"], "no node has"),
        (["pong", "--set", "steps=1e10", "--set", "params.buffer_size=1e10"], "Lower buffer_size"),
    ],
)
def test_run_refuses_before_ray_starts(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.setattr("tuner.executors.ray.connection.connect", pytest.fail)
    outcome = cli("run", *arguments)
    assert outcome.status == 2
    assert words in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_as_people_write_them(cli, tmp_path, encoding):
    text = (
        "algorithm: DQN # é\r\nenv:\xa0CartPole-v1\r\nsteps: 100_000\r\n"
        "seed: !!int 1e2\r\n$schema: x\r\nx-spare: &spare {tau: 1}\r\n"
        "usual: &usual {learning_rate: 1e-3, buffer_size: !!float 1e5}\r\n"
        "params:\r\n  <<: *usual\r\n"
        "  gamma: '0.9'\r\n  learning_starts: '1e3'\r\n  activation_fn: Tanh\r\n"
    )
    (tmp_path / "ma recherché.yaml").write_bytes(text.encode(encoding))
    study = cli("check", "ma recherché.yaml", "--json").json["study"]
    assert (study["name"], study["algorithm"], study["steps"]) == ("ma recherché", "dqn", 100_000)
    keys = ("learning_rate", "buffer_size", "gamma", "learning_starts", "activation_fn")
    assert [study["params"][key] for key in keys] == [0.001, 100_000, 0.9, 1000, "tanh"]


def test_overrides_and_samples(cli, write):
    write(PARAMS + "gamma: {uniform: [0.5, 0.6]}\n  net_arch: [8, 8]")
    sets = [
        "env.n_envs=3",
        "params.net_arch.1=4",
        "params.tau={choice: [0.1]}",
        "scheduler.grace_steps=300",
    ]
    checked = cli(
        "check", "study.yaml", "--sample", 5, "--json", *(f"--set={s}" for s in sets)
    ).json
    assert checked["study"]["env"] == {
        "id": "CartPole-v1",
        "kwargs": {},
        "wrappers": [],
        "n_envs": 3,
    }
    assert checked["study"]["params"]["gamma"] == {"uniform": [0.5, 0.6]}
    assert checked["rungs"] == [300]
    assert len({sample["gamma"] for sample in checked["samples"]}) == 5
    for sample in checked["samples"]:
        assert 0.5 <= sample["gamma"] <= 0.6
        assert (sample["tau"], sample["net_arch"], sample["batch_size"]) == (0.1, [8, 4], 32)


@pytest.mark.parametrize(
    ("sets", "compiles"),
    [
        (["steps=100_000"], True),
        (["steps=200"], False),
        (["steps=200", "compile=true"], True),
        (["steps=100_000", "compile=false"], False),
        (["steps=20_000", "params.batch_size={int: [16, 512]}"], True),
    ],
)
def test_auto_compiles_where_that_pays_back(cli, sets, compiles):
    checked = cli("check", "pendulum_sac", "--json", *(f"--set={s}" for s in sets)).json
    assert checked["compile"] is compiles


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PARAMS + "gamma: 0.9\nbaseline: {gamma: 0.5}", "params.gamma is fixed"),
        (HEAD + "baseline: {batch_size: 7}", "every other trial"),
        (PARAMS + "replay: {alpha: {uniform: [0, 1]}}", "replay.alpha has no effect"),
        (PARAMS + "noisy_std: 0.1", "needs noisy: true"),
        (PONG + "n_envs: 1\nparams: {network: {choice: [mlp, siren]}}", "more layers"),
        (PARAMS + "net_arch: [1e6, 1e6]", "too large for this machine"),
    ],
)
def test_warnings(cli, write, text, words):
    outcome = cli("check", write(text))
    assert outcome.status == 0
    assert words in outcome.err


def test_memory_is_planned_for_the_largest_buffer_of_every_seed(cli, write):
    write(
        PONG.replace("1000", "2e6")
        + "n_envs: 1\nseeds: 2\nparams: {buffer_size: {logint: [1, 1e6]}}"
    )
    assert (
        2 * 7.06e9 + 0.9e9
        < cli("check", "study.yaml", "--cluster", "--json").json["memory_bytes"]
        < 16e9
    )


@pytest.mark.parametrize(("batch_size", "compiles"), [(32, False), (2048, True)])
def test_auto_compiles_a_short_training_whose_updates_are_large(write, batch_size, compiles):
    params = f"{{batch_size: {batch_size}, net_arch: [400, 300], learning_starts: 1000}}"
    path = write(f"algorithm: dqn\nenv: CartPole-v1\nsteps: 8000\ntrials: 1\nparams: {params}\n")
    assert plan_search(load_study(str(path), ["confirm=false"])).compile == compiles
