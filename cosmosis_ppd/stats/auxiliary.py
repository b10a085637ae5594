"""Informative priors as auxiliary measurements, which a simulation repeats like any data point.

A Gaussian factor exp(−|a − Rθ|²/2) of the prior is the likelihood of measurements a with unit
noise. Moving it from the prior to the given points leaves the posterior unchanged. See equations N1
and N2 of docs/method.md.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..arrays import Array, Mask
from .priors import Prior, compute_log_prior
from .samples import WeightedPoints, compute_covariance, compute_ess
from .settings import AccuracySettings
from .surrogate.emulator import Trainer

_MIN_SAMPLES_PER_TERM, _MAX_TERM_COUNT = 3, 2000
"""The limits within which a full quadratic is fitted. Beyond them, a sparse polynomial is used."""
_TABLE_NODE_COUNT = 2001


@dataclass(frozen=True, eq=False)
class AuxiliaryMeasurements:
    """Measurements a = Rθ + standard normal noise, which replace Gaussian factors of the prior.

    Attributes
    ----------
    matrix : (measurement, parameter)
        The matrix R.
    data : (measurement,)
        The measured values a.
    parameter_indices : (measurement,)
        The parameter that each measurement is associated with.
    is_external : (measurement,)
        Whether a measurement comes from the external likelihoods, which act as part of the prior,
        and not from the prior on its parameter.
    remaining_priors : tuple of Prior
        The priors on the parameters, without their Gaussian factors.
    """

    matrix: Array
    data: Array
    parameter_indices: Array
    is_external: Mask
    remaining_priors: tuple[Prior, ...]

    @classmethod
    def extract_from_priors(
        cls,
        priors: Sequence[Prior],
        points: WeightedPoints,
        trainer: Trainer,
        settings: AccuracySettings,
    ) -> AuxiliaryMeasurements:
        """Return the Gaussian factors of `priors` and of `points.log_external_likelihood`.

        A term that is not Gaussian is approximated over the posterior samples `points`. `trainer`
        fits the external likelihood if there are too few samples or too many terms for a quadratic.
        """
        factorised = [
            _factorise_prior(prior, values, points.weights, settings)
            for prior, values in zip(priors, points.parameters.T, strict=True)
        ]
        means, sigmas, remaining_priors = zip(*factorised, strict=True)
        indices = np.flatnonzero(np.isfinite(sigmas))
        external_indices, external_matrix, external_data = _factorise_external(
            points, trainer, settings
        )
        return cls(
            matrix=np.vstack([np.diag(1 / np.array(sigmas))[indices], external_matrix]),
            data=np.r_[(np.array(means) / sigmas)[indices], external_data],
            parameter_indices=np.r_[indices, external_indices],
            is_external=np.repeat([False, True], [len(indices), len(external_indices)]),
            remaining_priors=remaining_priors,
        )

    def __len__(self) -> int:
        return len(self.data)

    @property
    def has_prior_measurement(self) -> Mask:
        """Whether the prior on each parameter has become a measurement, as (parameter,)."""
        indices = self.parameter_indices[~self.is_external]
        return np.isin(np.arange(len(self.remaining_priors)), indices)

    def compute_theory(self, parameters: Array) -> Array:
        """Return Rθ as (sample, measurement), for `parameters` (sample, parameter)."""
        return parameters @ self.matrix.T

    def remove_from_external(self, log_likelihood: Array, parameters: Array) -> Array:
        """Return the external `log_likelihood` (sample,) without its Gaussian factor."""
        residuals = (self.data - self.compute_theory(parameters))[:, self.is_external]
        return np.asarray(log_likelihood + np.sum(residuals**2, axis=1) / 2)


def _factorise_prior(
    prior: Prior, values: Array, weights: Array, settings: AccuracySettings
) -> tuple[float, float, Prior]:
    """Return the mean and σ of a prior's Gaussian factor, and the remaining prior.

    σ is infinite if there is no such factor. For a tabulated prior, the factor comes from a
    quadratic fit to the ln density at the parameter's `values` (sample,) with their `weights`.
    """
    if prior.table is None:
        return prior.mean, prior.sigma, Prior(prior.lower, prior.upper)
    centre = weights @ values
    scale = np.sqrt(weights @ (values - centre) ** 2)
    log_density = compute_log_prior([prior], values[:, None])
    quadratic, slope, _ = np.polyfit((values - centre) / scale, log_density, 2, w=np.sqrt(weights))
    if (precision := -2 * quadratic) < settings.min_prior_precision:
        return 0.0, np.inf, prior
    mean, sigma = centre + scale * slope / precision, scale / np.sqrt(precision)
    limits = np.array([prior.lower, prior.upper])
    lower, upper = np.where(np.isfinite(limits), limits, prior.table[0, [0, -1]])
    nodes = np.union1d(prior.table[0], np.linspace(lower, upper, _TABLE_NODE_COUNT))
    remainder = compute_log_prior([prior], nodes[:, None]) + ((nodes - mean) / sigma) ** 2 / 2
    return mean, sigma, Prior(prior.lower, prior.upper, table=np.array([nodes, remainder]))


def _factorise_external(
    points: WeightedPoints, trainer: Trainer, settings: AccuracySettings
) -> tuple[Array, Array, Array]:
    """Return the Gaussian factor of `points.log_external_likelihood`.

    RᵀR is the negative Hessian of that ln L, along the directions where it is significantly
    positive. The result is the indices of the measured parameters, R and a.
    """
    parameter_count = points.parameters.shape[1]
    if points.log_external_likelihood is None:
        return np.zeros(0, int), np.zeros((0, parameter_count)), np.zeros(0)
    is_known = np.isfinite(points.log_external_likelihood)
    parameters = points.parameters[is_known]
    weights = points.weights[is_known] / points.weights[is_known].sum()
    log_likelihood = points.log_external_likelihood[is_known]
    log_likelihood = log_likelihood - weights @ log_likelihood

    # Fit ln L in coordinates where the posterior has zero mean and unit covariance.
    centre = weights @ parameters
    factor = np.linalg.cholesky(compute_covariance(parameters, weights))
    whitener = linalg.solve_triangular(factor, np.eye(parameter_count), lower=True)
    whitened = (parameters - centre) @ whitener.T
    ess, term_count = compute_ess(weights), (parameter_count + 2) ** 2 / 2
    if term_count <= min(ess / _MIN_SAMPLES_PER_TERM, _MAX_TERM_COUNT):
        evaluate_fit = _fit_quadratic(whitened, log_likelihood, weights)
    else:
        emulator = trainer(parameters, log_likelihood[:, None], weights)

        def evaluate_fit(rows: Array) -> Array:
            return np.asarray(emulator(centre + rows @ factor.T)[0], float)

    # Keep the directions whose curvature exceeds the noise of the fit.
    gradient, hessian = _compute_derivatives(evaluate_fit, parameter_count)
    residual_variance = weights @ (log_likelihood - evaluate_fit(whitened)) ** 2
    hessian_noise = np.sqrt(residual_variance * parameter_count / ess)
    precisions, axes = np.linalg.eigh(-hessian)
    min_precision = settings.min_prior_precision
    is_significant = precisions > max(min_precision, settings.prior_noise_margin * hessian_noise)
    precisions, axes = precisions[is_significant], axes[:, is_significant]
    matrix = (axes * np.sqrt(precisions)).T @ whitener
    data = matrix @ centre + gradient @ axes / np.sqrt(precisions)

    # Rotate R to the symmetric root, in units of each parameter's precision. Each row then belongs
    # to one parameter, so that the rows correspond in every test of a run.
    norms = np.linalg.norm(matrix, axis=0)
    measured = np.flatnonzero((norms * np.linalg.norm(factor, axis=1)) ** 2 > min_precision)
    left, _, right = np.linalg.svd(matrix[:, measured] / norms[measured], full_matrices=False)
    rotation = (left @ right).T
    return measured, rotation @ matrix, rotation @ data


def _fit_quadratic(x: Array, values: Array, weights: Array) -> Callable[[Array], Array]:
    """Return the weighted least-squares quadratic through `values` at `x` (sample, variable)."""

    def compute_monomials(rows: Array) -> Array:
        extended = np.column_stack([np.ones(len(rows)), rows])
        first, second = np.triu_indices(extended.shape[1])
        return np.asarray(extended[:, first] * extended[:, second])

    design = compute_monomials(x) * np.sqrt(weights)[:, None]
    coefficients = np.linalg.solve(design.T @ design, design.T @ (values * np.sqrt(weights)))
    return lambda rows: compute_monomials(rows) @ coefficients


def _compute_derivatives(function: Callable[[Array], Array], dimension: int) -> tuple[Array, Array]:
    """Return the gradient and Hessian at the origin, by finite differences with unit steps.

    `function` maps (row, `dimension`) to (row,).
    """
    steps = np.eye(dimension)
    at_origin = function(np.zeros((1, dimension)))
    forward, backward = function(steps) - at_origin, function(-steps) - at_origin
    hessian = np.array([function(step + steps) for step in steps]) - at_origin
    hessian -= forward + forward[:, None]
    np.fill_diagonal(hessian, forward + backward)
    return (forward - backward) / 2, hessian
