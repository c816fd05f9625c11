"""Lines of formats 1 to 3 become current events."""

import json

import pytest

from paths import DATA
from tuner.results import events, journal
from tuner.results.journal_lines import decode, with_checksum

PRUNED = {"event": "ended", "time": 0, "trial": 1, "state": "pruned"}
PRUNED |= {"reason": "its score was 9 at the rung of 12,500 steps, below the median"}


def read(data):
    return decode(json.dumps(data).encode())


def test_only_an_old_line_has_its_rung_read_from_its_reason():
    assert read(PRUNED).rung == 12_500
    assert read(PRUNED | {"reason": "the time limit was reached"}).rung is None
    assert decode(with_checksum(PRUNED, 1)).rung is None


def test_retrials_are_confirmation_runs():
    stored = (DATA / "format_2" / journal.FILE_NAME).read_text().count('"event": "retrial"')
    kinds = [type(event) for event in journal.read_events(DATA / "format_2")]
    assert kinds.count(events.ConfirmationRunAdded) == stored > 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            {"algorithm": {"choice": [{"sac": {"tau": 1}}, {"name": "td3", "noise_type": "ou"}]}},
            {
                "algorithm": {
                    "choice": [
                        {"name": "sac", "params": {"tau": 1}},
                        {"name": "td3", "params": {"noise_type": "ornstein_uhlenbeck"}},
                    ]
                }
            },
        ),
        (
            {"env": {"wrappers": {"choice": [[{"TimeLimit": {"max_episode_steps": 5}}], []]}}},
            {
                "env": {
                    "wrappers": {
                        "choice": [[{"id": "TimeLimit", "kwargs": {"max_episode_steps": 5}}], []]
                    }
                }
            },
        ),
        (
            {"params": {"activation_fn": {"choice": ["nn.ReLU", "nn.LeakyReLU"]}}},
            {"params": {"activation_fn": {"choice": ["relu", "leaky_relu"]}}},
        ),
        ({"algorithm": "mine:Learner", "params": {"activation_fn": "nn.ReLU"}}, None),
    ],
)
def test_spellings_that_are_now_refused_are_converted(old, new):
    common = {"name": "old", "steps": 10}
    created = {"event": "created", "time": 1, "format": 3, "versions": {}, "study": common | old}
    assert read(created).study == common | (new or old)
