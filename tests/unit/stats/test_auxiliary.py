"""Informative priors and external likelihoods as auxiliary measurements."""

import numpy as np
import pytest
from scipy import stats

from cosmosis_ppd import Prior
from cosmosis_ppd.stats.auxiliary import AuxiliaryMeasurements
from cosmosis_ppd.stats.samples import WeightedPoints
from cosmosis_ppd.stats.settings import AccuracySettings
from cosmosis_ppd.stats.surrogate.emulator import DEFAULT_TRAINER


def extract_measurements(priors, points, **overrides):
    settings = AccuracySettings(**overrides)
    return AuxiliaryMeasurements.extract_from_priors(priors, points, DEFAULT_TRAINER, settings)


@pytest.mark.parametrize(("parameter_count", "sample_count"), [(6, 400), (40, 500)])
def test_a_correlated_prior_becomes_measurements(parameter_count, sample_count):
    # With 40 parameters the samples are too few for a full quadratic.
    rng = np.random.default_rng(0)
    x = 3 + rng.standard_normal((sample_count, parameter_count)) * np.geomspace(
        1, 9, parameter_count
    )
    precision, mean = np.array([[2, 1, 0], [1, 1, 0.2], [0, 0.2, 0.5]]), np.array([1, 2, 6])
    log_external = -np.sum((x[:, :3] - mean) @ precision * (x[:, :3] - mean), axis=1) / 2
    points = WeightedPoints(x, np.full(sample_count, 1 / sample_count), sample_count, log_external)
    auxiliary = extract_measurements([Prior(-99, 99)] * parameter_count, points)
    matrix = auxiliary.matrix[:, :3]
    assert list(auxiliary.parameter_indices) == [0, 1, 2]
    assert matrix.T @ matrix == pytest.approx(precision, abs=1e-3)
    assert auxiliary.data == pytest.approx(matrix @ mean, abs=1e-2)
    assert auxiliary.remove_from_external(log_external, x).std() < 0.01


def test_noise_and_priors_without_a_mode_become_no_measurement():
    rng, grid = np.random.default_rng(0), np.linspace(1, 9, 200)
    x = rng.uniform(2, 5, (1000, 12))
    priors = [
        Prior(1, 9, table=np.array([grid, log_density])) for log_density in (-grid, -np.log(grid))
    ] * 6
    points = WeightedPoints(x, np.full(1000, 1e-3), 1000, rng.normal(0, 0.8, 1000))
    assert len(extract_measurements(priors, points)) == 0
    assert len(extract_measurements(priors, points, prior_noise_margin=0)) > 0


def test_a_gaussian_prior_becomes_the_same_measurement_when_it_is_tabulated():
    grid, x = np.linspace(-9, 9, 2001), np.random.default_rng(0).normal(1, 0.5, (500, 3))
    table = np.array([grid, stats.norm.logpdf(grid, 3, 2)])
    priors = [Prior(-9, 9, 3, 2), Prior(-9, 9), Prior(-9, 9, table=table)]
    points = WeightedPoints(x, np.full(500, 1 / 500), 500)
    auxiliary = extract_measurements(priors, points)
    assert auxiliary.has_prior_measurement.tolist() == [True, False, True]
    assert auxiliary.matrix == pytest.approx(np.array([[0.5, 0, 0], [0, 0, 0.5]]), abs=1e-3)
    assert auxiliary.data == pytest.approx([1.5, 1.5], abs=1e-3)


def test_a_factor_under_min_prior_precision_becomes_no_measurement():
    # The factor has a σ of 100, and the posterior a σ of 1.
    x = np.random.default_rng(0).standard_normal((500, 1))
    points = WeightedPoints(x, np.full(500, 1 / 500), 500, -((x[:, 0] / 100) ** 2) / 2)
    assert len(extract_measurements([Prior(-9, 9)], points)) == 0
    assert len(extract_measurements([Prior(-9, 9)], points, min_prior_precision=0)) == 1
