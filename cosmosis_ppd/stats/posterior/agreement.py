"""Tests of whether a chain is a sample from the posterior on the surrogate.

A chain that was reweighted or cut after sampling keeps its stored ln L, so only its distribution
shows the change. The limits are fields of `AccuracySettings`.
"""

import numpy as np
from scipy import linalg

from ..calibration.pilot import PilotEstimate
from ..samples import Samples, WeightedPoints, compute_covariance
from ..tails import compute_probit
from .surrogate_posterior import SurrogatePosterior

_P_TILDE_SHIFT_FACTOR = 2
"""A change of prior also moves the simulations' p, so it moves p̃ by up to about this many times as
much as the observed p."""


def has_different_distribution(
    posterior: SurrogatePosterior, chain: Samples, points: WeightedPoints
) -> bool:
    """Return whether the distribution of `chain` differs from `posterior`.

    It does if the mean of T or of a parameter is shifted, if its range in one of those leaves out
    part of the posterior, or if it is too narrow along some direction. The last test uses `points`,
    which are all available samples of the same chain, with or without theory.
    """
    split, draws, settings = posterior.split, posterior.draws, posterior.settings
    transform = posterior.sampler.surrogate.transform
    parameter_count = len(transform.priors)
    x, weights = draws.x[:, :parameter_count], draws.weights
    statistic = split.compute_statistic((posterior.data - chain.theory)[:, split.replicated])
    sampled = np.column_stack([transform.transform_parameters(chain.known_parameters), statistic])
    expected = np.column_stack([x, draws.statistic])
    std = np.sqrt(weights @ (expected - weights @ expected) ** 2)

    shifts = np.abs(chain.weights @ sampled - weights @ expected)
    limits = np.array(
        [settings.max_parameter_shift] * parameter_count + [settings.max_statistic_shift]
    )
    max_shifts = std * (limits + settings.max_chain_errors / np.sqrt(chain.ess))
    unvisited = weights @ ((expected < sampled.min(axis=0)) | (expected > sampled.max(axis=0)))
    max_unvisited = settings.max_unvisited_fraction + settings.max_chain_errors**2 / chain.ess

    # The least eigenvalue of a covariance from n samples in k dimensions is about (1 − √(k/n))².
    ess = min(points.ess, settings.max_covariance_ess)
    expected_ratio = max(1 - (np.sqrt(parameter_count) + 1) / np.sqrt(ess), 0) ** 2
    chain_x = transform.transform_parameters(points.parameters)
    chain_covariance = compute_covariance(chain_x / std[:-1], points.weights)
    variance_ratios = linalg.eigvalsh(chain_covariance, compute_covariance(x / std[:-1], weights))
    is_narrow = abs(variance_ratios[0]) < settings.min_variance_ratio * expected_ratio
    return bool(np.any(shifts > max_shifts) or unvisited.max() > max_unvisited or is_narrow)


def could_change_verdict(
    posterior: SurrogatePosterior, pilot: PilotEstimate, points: WeightedPoints
) -> bool:
    """Return whether the raw p at a chain's `points` differs enough to change the verdict.

    The difference from the p of `posterior` must also be significant. Both values are computed on
    the surrogate, so only the distributions of the parameters differ.
    """
    sampler, draws = posterior.sampler, posterior.draws
    x = sampler.surrogate.transform.transform_parameters(points.parameters)
    _, y = sampler.compute_marginal_likelihood(x, np.random.default_rng(0))
    chain_tails = sampler.forms.compute_tails(sampler.evaluate_forms(sampler.data, y))[0, 0]
    pairs = (chain_tails, points.weights), (draws.tails, draws.weights)
    chain_p, p = (float(weights @ tails) for tails, weights in pairs)
    variance = max(weights @ (tails - weights @ tails) ** 2 for tails, weights in pairs)
    if (chain_p - p) ** 2 <= posterior.settings.max_chain_errors**2 * variance / points.ess:
        return False
    shift = _P_TILDE_SHIFT_FACTOR * float(compute_probit(chain_p) - compute_probit(p)) / pilot.z_std
    return (pilot.margin > 0) != (pilot.margin + shift > 0)
