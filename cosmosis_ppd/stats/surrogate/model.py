"""The surrogate, which emulates the theory's leading principal components, and its training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Mask
from ...parallel.threads import map_in_threads
from ..priors import ParameterTransform, Prior
from ..quadratic_forms import PCABasis, QuadraticForms, choose_dtype
from ..samples import Samples, WeightedPoints
from ..split import Split
from .emulator import Emulator, Trainer
from .rejection import RejectedRegion

_MAX_TRAINING_COUNT = 5000
"""The limit on the number of training samples. More would cost time and add no terms."""
OVERFLOW_LIMIT = 1e6
"""A prediction beyond this, in units of χ, counts as an overflow, and its point gets no weight."""


@dataclass(frozen=True)
class Surrogate:
    """The theory's coefficients y and the ln prior, as functions of x.

    If the theory is not smooth, x ends with standard normal nugget variables ε, and Sε is added to
    y (see `nugget.py`). The methods take x of shape (sample, parameter). Only a call needs ε in it.

    Attributes
    ----------
    transform, basis
        The maps from the parameters to x, and from the theory to y.
    emulators
        Their stacked outputs are y: first for the given points and then, in a consistency test, for
        the replicated points.
    external_emulator
        The ln L of the likelihoods that are not tested, which acts as part of the prior.
    nugget_factor : (coefficient, nugget variable)
        S. It has no columns for a smooth theory.
    dtype
        The floating-point type that the quadratic forms need.
    training_x : (sample, parameter)
        The training points, without ε.
    rejected_region
        Where the pipeline is expected to fail. The prior is zero there.
    """

    transform: ParameterTransform
    basis: PCABasis
    emulators: tuple[Emulator, ...]
    external_emulator: Callable[[Array], Array] | None
    nugget_factor: Array
    dtype: type
    training_x: Array
    rejected_region: RejectedRegion | None = None

    @property
    def parameter_count(self) -> int:
        """The length of x without ε."""
        return len(self.transform.priors)

    @property
    def bounds(self) -> Array:
        """The lower and upper bounds of x with ε, shape (2, parameter)."""
        infinite = np.full(self.nugget_factor.shape[1], np.inf)
        return np.hstack([[self.transform.lower, self.transform.upper], [-infinite, infinite]])

    def make_quadratic_forms(
        self, split: Split, kind: type[QuadraticForms] = QuadraticForms
    ) -> QuadraticForms:
        """Return the statistics of the test `split` as functions of y, in the class `kind`."""
        return kind(split, self.basis, self.dtype)

    def evaluate_smooth(self, x: Array) -> Array:
        """Return y without the nugget, shape (coefficient, sample)."""
        return np.vstack([emulator(x[:, : self.parameter_count]) for emulator in self.emulators])

    def compute_residuals(self, samples: Samples) -> Array:
        """Return the pipeline's y minus the smooth prediction, shape (sample, coefficient)."""
        smooth = self.evaluate_smooth(self.transform.transform_parameters(samples.known_parameters))
        return self.basis.project_theory(samples.theory) - smooth.T

    def evaluate_external_likelihood(self, x: Array) -> Array:
        """Return the ln L of the likelihoods that are not tested, shape (sample,)."""
        if self.external_emulator is None:
            return np.zeros(len(x))
        return self.external_emulator(x[:, : self.parameter_count])

    def is_rejected(self, x: Array) -> Mask:
        """Return at which samples the pipeline is expected to fail."""
        if self.rejected_region is None:
            return np.zeros(len(x), bool)
        return self.rejected_region.contains_points(x[:, : self.parameter_count])

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """Return y, shape (coefficient, sample), and the ln prior density in x, shape (sample,).

        The prior is unnormalised, and includes the external likelihoods. Its logarithm is −∞
        outside the bounds, in the rejected region and where y overflows. y is always finite.
        """
        parameters, epsilon = np.hsplit(x, [self.parameter_count])
        with np.errstate(over="ignore", invalid="ignore"):
            y = self.evaluate_smooth(x)
            log_prior = self.transform.compute_log_prior(parameters)
            log_prior += self.evaluate_external_likelihood(x)
            if epsilon.size:
                y += self.nugget_factor @ epsilon.T
                log_prior -= np.sum(epsilon**2, axis=1) / 2
            is_invalid = ~(np.isfinite(log_prior) & (np.abs(y).max(axis=0) < OVERFLOW_LIMIT))
            log_prior[is_invalid | self.is_rejected(x)] = -np.inf
        y[:, is_invalid] = 0
        return y, log_prior


class TrainingSet:
    """Pipeline evaluations as x and y, weighted by their proximity to a posterior.

    Parameters
    ----------
    data : (data point,) or (vector, data point)
        The data vectors in whose posteriors the surrogate must be accurate.
    samples
        The available evaluations. The attribute `samples` holds those that are kept.
    max_count
        The number of samples to keep. Those with the largest training weights are kept.
    rejected_parameters : (sample, parameter)
        The parameters at which the pipeline failed.
    external_points
        If these have the external ln L, they train its emulator instead of `samples`.
    """

    def __init__(
        self,
        split: Split,
        data: Array,
        priors: Sequence[Prior],
        samples: Samples,
        trainer: Trainer,
        max_count: int = _MAX_TRAINING_COUNT,
        rejected_parameters: Array | None = None,
        external_points: WeightedPoints | None = None,
    ) -> None:
        residuals = [vector - samples.theory for vector in np.atleast_2d(data)]
        given_chi2 = map(split.compute_given_chi2, residuals)
        weights = np.square([compute_training_weights(chi2, len(priors)) for chi2 in given_chi2])
        rows = select_largest_weights(weights.max(axis=0), min(max_count, _MAX_TRAINING_COUNT))
        self.samples, self._trainer = samples.select_rows(rows), trainer
        parameters, theory = self.samples.known_parameters, self.samples.theory

        # There is one array of weights for each emulator. The given points matter throughout the
        # posterior, and the replicated points only where they fit the data too.
        self._weights = [weights[:, rows].max(axis=0)]
        if split.is_conditional:
            statistics = (split.compute_statistic(r[rows][:, split.replicated]) for r in residuals)
            factors = [compute_training_weights(statistic, len(priors)) for statistic in statistics]
            self._weights.append(np.max(weights[:, rows] * factors, axis=0))

        self._transform = ParameterTransform(priors, parameters)
        self._basis = PCABasis.fit_to_theory(split, theory, *self._weights)
        self._x = self._transform.transform_parameters(parameters)
        self._y = self._basis.project_theory(theory)
        rejected = parameters[:0] if rejected_parameters is None else rejected_parameters
        self._rejected_x = self._transform.transform_parameters(rejected)

        # The x, ln L and weights that train the external emulator.
        self._external: tuple[Array, Array, Array] | None = None
        if external_points is not None and external_points.log_external_likelihood is not None:
            x = self._transform.transform_parameters(external_points.parameters)
            self._external = x, external_points.log_external_likelihood, np.ones(len(x))
        elif self.samples.log_external_likelihood is not None:
            self._external = self._x, self.samples.log_external_likelihood, self._weights[0]

    def fit_half_sample_surrogate(self) -> Surrogate:
        """Return a fit to every second sample, with the same x and y as `fit_surrogate` has.

        The difference between the two surrogates estimates their error.
        """
        return self.fit_surrogate(stride=2)

    def fit_surrogate(self, stride: int = 1) -> Surrogate:
        """Return a surrogate without a nugget, fitted to one in every `stride` samples."""
        x, y_blocks = self._x[::stride], np.hsplit(self._y[::stride], [self._basis.given_rank])
        pairs = zip(y_blocks, self._weights, strict=False)
        jobs = [(x, y, weights[::stride]) for y, weights in pairs if y.size]
        emulators = tuple(map_in_threads(lambda job: self._trainer(*job), jobs))
        external_emulator = None
        if self._external is not None:
            arrays = (array[::stride] for array in self._external)
            external_emulator = _fit_external_likelihood(self._trainer, *arrays)
        return Surrogate(
            transform=self._transform,
            basis=self._basis,
            emulators=emulators,
            external_emulator=external_emulator,
            nugget_factor=np.zeros((self._y.shape[1], 0)),
            dtype=choose_dtype(self._y),
            training_x=x,
            rejected_region=RejectedRegion.fit_to_failures(x, self._rejected_x[::stride]),
        )


def _fit_external_likelihood(
    trainer: Trainer, x: Array, log_likelihood: Array, weights: Array
) -> Callable[[Array], Array]:
    """Return a function from x (sample, parameter) to ln L (sample,), fitted to its finite values.

    A likelihood has a maximum, which an extrapolating emulator would not respect. The function is
    therefore capped two standard deviations above the 95th percentile of `log_likelihood`.
    """
    is_finite = np.isfinite(log_likelihood)
    median = np.median(log_likelihood[is_finite])
    centred = log_likelihood[is_finite] - median
    minus_sigma, plus_sigma, percentile_95 = np.quantile(centred, [0.16, 0.84, 0.95])
    cap = percentile_95 + (plus_sigma - minus_sigma)
    centred = np.minimum(centred, cap)
    weights = weights[is_finite] * compute_training_weights(-2 * centred, x.shape[1]) ** 2
    emulator = trainer(x[is_finite], centred[:, None], weights)
    return lambda points: np.minimum(emulator(points)[0], cap) + median


def select_largest_weights(weights: Array, count: int) -> Array:
    """Return the sorted indices of the `count` largest weights. A fixed shuffle breaks ties."""
    return np.sort(np.lexsort((np.random.default_rng(0).random(len(weights)), -weights))[:count])


def compute_training_weights(chi2: Array, parameter_count: int, quantile: float = 0.02) -> Array:
    """Return weights that are one within the posterior, and fall as 1/χ² outside it.

    `chi2` has shape (sample,). Within a posterior, it exceeds that of the best fit by
    `parameter_count` on average, and seldom by 10 plus twice as much. Its `quantile` stands for
    the best fit, since the minimum is too noisy.
    """
    chi2_range = 10 + 2 * parameter_count
    excess = np.maximum(chi2 - np.quantile(chi2, quantile) - chi2_range, 0)
    return np.asarray(1 / (1 + excess / chi2_range))
