import pytest
import torch
from torch.nn.functional import huber_loss
from torch.testing import assert_close

from building import learner, random_batch
from twins import flat, learn, step, twin


@pytest.mark.parametrize(
    ("optimizer", "kind", "options"),
    [
        ({"beta1": 0.5, "beta2": 0.8}, torch.optim.Adam, {"betas": (0.5, 0.8), "eps": 0.01}),
        *(
            ({"name": "RMSprop"} | options, torch.optim.RMSprop, options)
            for options in ({}, {"alpha": 0.9, "eps": 0.01, "momentum": 0.5, "centered": True})
        ),
    ],
)
def test_optimisers_and_weight_decay_follow_pytorchs(optimizer, kind, options):
    model = learner("dqn", optimizer=optimizer, adam_eps=0.01, weight_decay=0.1, learning_rate=0.01)
    online, target = (twin(model.state["q"][0], 3, 2) for _ in range(2))
    theirs = kind(online.parameters(), 0.01, weight_decay=0.1, **options)
    for seed in range(5):
        seen, action, reward, discount, after, weight = learn(model, seed)
        goal = (reward + discount * target(after).amax(1)).detach()
        losses = huber_loss(online(seen)[range(6), action], goal, reduction="none")
        step(theirs, (weight * losses).mean())
    assert_close(model.state["q"], flat(online))


def test_each_network_has_its_rate_and_the_step_schedule_lowers_all():
    rates = {"actor_learning_rate": 0.1, "critic_learning_rate": 0.2, "ent_coef_learning_rate": 0.4}
    model = learner("sac", lr_schedule="step", lr_step_fraction=0.3, lr_step_factor=0.1, **rates)
    before = {key: model.state[key].clone() for key in ("actor", "critic", "log_temperature")}
    model.learn(random_batch(model), steps=650)
    moves = [(model.state[key] - old).abs().max().item() for key, old in before.items()]
    assert moves == pytest.approx([0.001, 0.002, 0.004], rel=1e-3)


def test_critic_weight_decay_spares_the_actor():
    model, plain = (learner("ddpg", critic_weight_decay=decay) for decay in (1e6, 0))
    before = model.state["critic"].clone()
    model.learn(random_batch(model), 0)
    assert_close(model.state["critic"], before - 0.001 * before.sign())
    assert model.hparams.keys() - plain.hparams.keys() == {"critic.decay"}


@pytest.mark.parametrize(("schedule", "rate"), [("constant", 0.1), ("linear", 0.04)])
def test_first_adam_step_is_the_scheduled_learning_rate(schedule, rate):
    model = learner("dqn", learning_rate=0.1, lr_schedule=schedule, lr_final_fraction=0.2)
    before = model.state["q"].clone()
    model.learn(random_batch(model), steps=750)
    assert (model.state["q"] - before).abs().max().item() == pytest.approx(rate, rel=1e-4)
