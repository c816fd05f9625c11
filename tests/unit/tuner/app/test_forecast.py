import pytest

from tuner.app import forecast
from tuner.study.load import load_study
from tuner.study.plan import plan_search


def test_a_forecast_adds_up(write):
    text = "{algorithm: dqn, env: CartPole-v1, steps: 1000, params: {gamma: {uniform: [0, 1]}}}"

    def forecast_of(*overrides):
        study = load_study(str(write(text)), ["trials=10", "scheduler=none", *overrides])
        return forecast.Forecast(study, plan_search(study), 1, lambda _: 100.0)

    alone = forecast_of("confirm=false")
    whole = forecast.STARTUP_SECONDS + 10 * (100 + forecast.TRIAL_SETUP_SECONDS)
    assert alone.seconds(10) == pytest.approx((whole, 0))
    assert (alone.trials_within(whole + 1), alone.trials_within(whole - 1)) == (10, 9)
    assert (
        forecast_of().trials_within(whole + 1)
        < 10
        < forecast_of("scheduler=asha").trials_within(whole)
    )
    assert forecast_of("confirm=false", "save_weights.every=10").disk_bytes > 2 * alone.disk_bytes
