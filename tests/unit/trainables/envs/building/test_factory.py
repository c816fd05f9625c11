from stepping import steps_of


def test_the_old_gym_works_through_shimmy_and_its_time_limit_is_not_terminal():
    steps = steps_of("crowds:Old", [0, 1, 1])
    assert [step.reward.item() for step in steps] == [1, 2, 2]
    assert (steps[-1].episode_over.item(), steps[-1].terminal.item()) == (True, False)
