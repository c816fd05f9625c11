"""How a time limit steers a search away from slow configurations."""

from scripted import play


def test_under_a_time_limit_slow_trials_are_skipped_and_none_is_cut(new_study, clock):
    """Large batches score best here, and take up to a third of the whole limit."""

    def seconds(params):
        return 4 + params["batch_size"] / 10

    def wait(config, steps):
        clock[0] += seconds(config["params"]) * steps / 1000

    sets = ("trials=1000", "scheduler=none", "time_limit=20m")
    controller = new_study(*sets, "params.batch_size={logint: [16, 4096]}")
    record = play(controller, lambda config, _: config["params"]["batch_size"], wait)
    assert {trial.state for trial in record.trials} == {"completed"}
    assert 1150 < record.seconds <= 1200
    assert len(record.trials) > 20
    assert 50 < max(seconds(trial.config["params"]) for trial in record.trials[6:]) < 90


def test_under_a_time_limit_random_starts_end_after_a_quarter_of_it(new_study, clock):
    def wait(_, steps):
        clock[0] += steps / 100

    record = play(new_study("trials=1000", "scheduler=none", "time_limit=245s"), lambda *_: 1, wait)
    assert [trial.origin for trial in record.trials].index("modelled") == 7


def test_with_time_for_every_trial_none_is_skipped(new_study, clock):
    def wait(config, steps):
        clock[0] += config["params"]["batch_size"] / 7 * steps / 1000

    sets = ("scheduler=none", "time_limit=1h", "search=random")
    controller = new_study(*sets, "params.batch_size={choice: [32, 64, 2048]}")
    trials = play(controller, lambda *_: 1.0, wait).trials
    assert [trial.searched["batch_size"] for trial in trials].count(2048) > 1
    assert controller.notices == []


def test_under_a_time_limit_what_costs_more_is_tried_less_often(new_study, clock):
    def wait(config, steps):
        clock[0] += config["params"]["batch_size"] / 16 * steps / 1000

    sets = ("trials=1000", "scheduler=none", "time_limit=6m", "search=random")
    controller = new_study(*sets, "params.batch_size={choice: [64, 256]}")
    sizes = [trial.searched["batch_size"] for trial in play(controller, lambda *_: 1, wait).trials]
    assert sizes.count(64) > 2.5 * sizes.count(256) > 0
