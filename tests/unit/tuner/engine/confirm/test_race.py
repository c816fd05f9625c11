from tuner.engine.confirm.race import standing
from tuner.results.events import Estimate
from tuner.study.schema.confirm import ConfirmConfig, Sizes


def test_the_race_waits_for_whole_rounds_and_ties_go_to_the_searchs_order():
    assert standing({7: [1.0], 8: [5.0, 5.0]}, [2, 2], {})[:2] == ([8, 7], False)
    assert standing({7: [1.0, 1.0], 8: [1.0, 1.0]}, [2, 2], {})[:2] == ([7, 8], True)
    assert standing({7: [9.0, None], 8: [1.0, 2.0], 9: [1.5, 1.6]}, [3, 3], {})[:2] == (
        [9, 8],
        True,
    )
    assert standing({7: [None], 8: [None]}, [2], {})[:2] == ([7, 8], True)


def test_the_searchs_score_counts_only_among_those_that_fresh_seeds_cannot_tell_apart():
    assert standing({7: [1.0, 3.0], 8: [3.0, 1.2]}, [2, 2], {7: 4, 8: 3}).left == [7, 8]
    assert standing({7: [1.0, 1.1], 8: [2.0, 2.1]}, [2, 2], {7: 99, 8: 3}).left == [8]


def test_a_candidate_without_a_place_is_not_called_beaten():
    race = standing({6: [None], 7: [1.0], 8: [3.0], 9: [2.0]}, [4, 2], {})
    assert race == ([8, 9], False, 1, (6,))


def test_the_models_estimate_weighs_as_much_as_seeds_are_noisy():
    fresh, estimates = {7: [5.0], 8: [5.5]}, {7: Estimate(6, 0.5), 8: Estimate(4, 0.5)}
    assert standing(fresh, [2], {7: 6.0, 8: 6.5}, estimates).left == [7, 8]
    assert standing(fresh, [2], {7: 5.0, 8: 5.5}, estimates).left == [8, 7]


def test_a_default_race_narrows_and_every_smaller_option_has_fewer_runs():
    options = list(ConfirmConfig().options(80))
    assert (options[0].top, options[0].rounds, options[0].publishing) == (6, (7, 5, 4, 4), 10)
    runs = [sizes.runs for sizes in options]
    assert runs == sorted(runs, reverse=True)
    assert options[-1] == Sizes(1, (), 2, baseline=True)
