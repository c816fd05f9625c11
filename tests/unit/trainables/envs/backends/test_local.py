import pytest

import crowds
from stepping import opened
from toys import Constant


@pytest.mark.parametrize("make", [Constant, crowds.arms, crowds.Hunt])
def test_when_a_copy_cannot_be_built_the_earlier_ones_are_closed(make, monkeypatch):
    licences = []

    def licensed():
        if len(licences) == 2:
            raise OSError("no licence is left")
        licences.append(env := make())
        env.close = lambda: licences.remove(env)
        return env

    monkeypatch.setattr(crowds, "licensed", licensed, raising=False)
    team = {"team": "wolf"} if make is crowds.Hunt else {}
    with pytest.raises(OSError, match="no licence"):
        opened({"id": "crowds:licensed"} | team, copies=9)
    assert not licences
