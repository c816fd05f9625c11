from stepping import steps_of


def test_lopsided_bounds_are_reached_exactly():
    steps = steps_of("toys:Lopsided", [[1.0, -1.0], [-1.0, 1.0], [0.0, 0.0]])
    assert [step.reward.item() for step in steps] == [0, -2, -1]
