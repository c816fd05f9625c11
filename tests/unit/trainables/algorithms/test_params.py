import pytest


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("env: CartPole-v1\nparams: {hindsight: future}", "needs a goal environment"),
        ("env: toys:Bits\nparams: {hindsight: futur}", "'future'"),
        ("env: toys:Bits\nparams: {hindsight: final, recurrent: true}", "not work with recurrent"),
        ("env: toys:NeedsInfo\nparams: {hindsight: future}", "the two goals alone"),
        ("env: toys:Dials\nparams: {random_action_weights: [1, 2]}", "lists of [3, 2] numbers"),
        ("env: toys:Match\nparams: {random_action_weights: [0, 0, 0]}", "not all 0"),
        ("env: {id: Pendulum-v1, action_table: [0, 3]}", "action_table.1: [3.0] is no action"),
        ("env: {id: Pendulum-v1, action_table: [[0, 1]]}", "is no action"),
        ("env: Pendulum-v1", "action_table"),
        ("env: toys:Match\nparams: {network: fourrier}", "Did you mean 'fourier'"),
        ("env: toys:Match\nparams: {network: [mlp, d2rl]}", "{choice: "),
        ("env: toys:Match\nparams: {network: {name: siren, omga: 2}}", "network.omga: unknown key"),
        (
            "env: toys:Match\nparams: {network: {dropout: 1}}",
            "network.dropout: must be less than 1",
        ),
        ("env: toys:Match\nparams: {train_freq: [1, 4]}", "{choice: [1, 4]}"),
    ],
)
def test_what_cannot_work_is_refused_with_its_fix(cli, write, keys, said):
    outcome = cli("check", write(f"algorithm: dqn\nsteps: 1000\n{keys}"))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err
