import pytest

from stepping import env, opened, wrapper
from trainables.common.settings import SettingError
from trainables.envs.variables import redact


def test_a_variable_that_is_not_set_is_named():
    limit = wrapper("TimeLimit", max_episode_steps="${NO_SUCH}")
    with pytest.raises(SettingError, match=r"wrappers.0.kwargs: .*NO_SUCH is not set"):
        opened({"id": "CartPole-v1", "wrappers": [limit]})


def test_an_error_does_not_quote_a_value(monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    with pytest.raises(RuntimeError, match=r"\$\{TOKEN\}") as error:
        opened(env("CartPole-v1", password="${TOKEN}"))
    assert "open-sesame" not in str(error.value)


def test_a_value_is_redacted_however_an_error_quotes_it(monkeypatch):
    monkeypatch.setenv("TOKEN", secret := "pa\\ss wörd")
    monkeypatch.setenv("GPU", "1")
    message = {"end": [f"{secret} {secret!r} pa%5Css%20w%C3%B6rd, 1 of 10"], "weights": b"1"}
    hidden = {"end": ["${TOKEN} '${TOKEN}' ${TOKEN}, ${GPU} of 10"], "weights": b"1"}
    assert redact(message, {"kwargs": ["${TOKEN}", "${GPU}"]}) == hidden
