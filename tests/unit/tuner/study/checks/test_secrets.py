import pytest

from tuner.study.checks.secrets import secret_warnings

LONG = "0123456789abcdef0123"


@pytest.mark.parametrize(
    ("kwargs", "key"),
    [
        ({"password": "hunter22"}, "password"),
        ({"login": {"apiKey": "abcd1234"}}, "login.apiKey"),
        ({"sim_token": LONG}, "sim_token"),
        ({"url": "https://me:hunter22@sim.example"}, "url"),
    ],
)
def test_a_literal_secret_is_named_and_not_quoted(kwargs, key):
    (warning,) = secret_warnings({"env": {"wrappers": [{"kwargs": kwargs}]}})
    assert warning.startswith(f"env.wrappers.0.kwargs.{key} looks like a secret")
    assert not any(value in warning for value in ("hunter22", "abcd1234", LONG))


def test_variables_files_and_game_settings_get_no_warning():
    kwargs = {"password": "${PASSWORD}", "auth_token": "Bearer ${TOKEN}", "private_key": __file__}
    kwargs |= {"token": "X", "eos_token": "<|end_of_the_text|>", "secret": "apple"}
    kwargs |= {"max_tokens": 100_000, "api_key": None, "url": "https://sim.example:80/a"}
    assert list(secret_warnings({"env": {"kwargs": kwargs}})) == []


@pytest.mark.parametrize("command", [["check"], ["train", "--set=compile=false"]])
def test_commands_warn(cli, write, command):
    write("from toys import Constant\ndef make(password): return Constant()", "locked.py")
    write("algorithm: dqn\nsteps: 8\nenv: {id: 'locked:make', kwargs: {password: hunter22}}")
    outcome = cli(*command, "study.yaml", "--set=params.learning_starts=0")
    assert (outcome.status, "env.kwargs.password looks like" in outcome.err) == (0, True)
