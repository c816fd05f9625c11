import numpy as np
import pytest

from tuner.search.model.gaussian_process import PRIOR_MEANS, Data, GaussianProcess, fit


def data_of(function, count=40):
    """Five ranges and a switch. Every other trial is seen early too."""
    generator = np.random.default_rng(0)
    points = np.c_[generator.random((count, 5)), generator.integers(2, size=count)]
    trials = np.r_[np.arange(count), np.arange(0, count, 2)]
    shares = np.r_[np.ones(count), np.full(count // 2, 0.2)]
    scores = shares * function(points[trials]) + 0.1 * generator.normal(size=len(trials))
    binary = np.arange(6) == 5
    return Data(points[trials], binary, trials, shares, (scores - scores.mean()) / scores.std())


def test_the_gradient_is_that_of_the_likelihood():
    def loss(parameters):
        covariance = GaussianProcess(data, parameters).covariance
        fitted = data.scores @ np.linalg.solve(covariance, data.scores)
        return (fitted + np.linalg.slogdet(covariance)[1]) / 2

    data, at = data_of(lambda x: np.sin(5 * x[:, 0]), 12), np.linspace(-1, 0.5, 12)
    numeric = [(loss(at + step) - loss(at - step)) / 2e-5 for step in 1e-5 * np.eye(12)]
    assert GaussianProcess(data, at).gradient() == pytest.approx(numeric, rel=1e-4, abs=1e-5)


def test_it_finds_the_key_that_matters_and_predicts_untried_points():
    data = data_of(lambda x: np.sin(5 * x[:, 2]))
    parameters, untried = fit(data), np.random.default_rng(1).random((50, 6)).round(1)
    assert np.argmax(parameters[len(PRIOR_MEANS) :]) == 2
    process = GaussianProcess(data, parameters)
    mean, deviation = process.predict(untried, np.full(50, -1))
    assert np.corrcoef(mean, np.sin(5 * untried[:, 2]))[0, 1] > 0.9
    assert mean == pytest.approx(process.mean(untried, np.full(50, -1)))
    assert process.predict(data.features, data.trials)[1].max() < deviation.min()
