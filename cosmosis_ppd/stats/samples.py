"""Weighted samples of theory vectors and parameters, and functions of their weights.

ESS stands for effective sample size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np
from scipy import special

from ..arrays import Array, Mask, convert_to_floats
from ..exceptions import PPDError
from .tails import TINY


def compute_ess(weights: Array) -> float:
    """Return the effective sample size (Σw)²/Σw² of independent samples (Kish 1965)."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.sum(relative**2))


def normalise_log_weights(log_weights: Array) -> Array:
    """Return exp(`log_weights`), scaled to sum to one along the last axis."""
    return np.asarray(special.softmax(log_weights, axis=-1))


def compute_log_weights(weights: Array) -> Array:
    """Return ln `weights`, with a finite floor where they have underflowed to zero."""
    return np.log(np.maximum(weights, TINY))


def compute_covariance(values: Array, weights: Array) -> Array:
    """Return the covariance of `values` (sample, column), for `weights` that sum to one."""
    centred = values - weights @ values
    return np.asarray(centred.T * weights @ centred)


def resample_indices(weights: Array, count: int) -> Array:
    """Return the sorted indices of `count` equally weighted samples, by systematic resampling."""
    cumulative = np.cumsum(weights, dtype=float)
    quantiles = (np.arange(count) + 0.5) / count * cumulative[-1]
    return np.asarray(np.searchsorted(cumulative, quantiles))


@dataclass(frozen=True, eq=False)
class Failures:
    """The samples that were removed from a set because they have no theory.

    Attributes
    ----------
    weight : float
        Their fraction of the total weight.
    cause : str
        The reason for the failure, as a phrase for messages.
    parameters : (sample, parameter), optional
        Their parameters.
    """

    weight: float = 0.0
    cause: str = ""
    parameters: Array | None = None

    def make_error(self) -> PPDError:
        """Return the error to raise if the failures could change the result."""
        return PPDError(
            f"Samples with {self.weight:.2%} of the weight fail in the pipeline ({self.cause}), "
            "which could change the answer. Make the pipeline work at every sample of the chain."
        )


@dataclass(frozen=True, eq=False)
class WeightedPoints:
    """Weighted samples of the parameters, without theory. The attributes are as in `Samples`."""

    parameters: Array
    weights: Array
    ess: float
    log_external_likelihood: Array | None = None


@dataclass(frozen=True, eq=False)
class Samples:
    """Weighted samples with their theory vectors, from a chain or from a design of our own.

    Attributes
    ----------
    theory : (sample, point)
        The theory vector of each sample.
    weights : (sample,)
        Non-negative weights, which are normalised to sum to one.
    parameters : (sample, parameter), optional
        The parameters of each sample.
    log_external_likelihood : (sample,), optional
        The ln of all likelihoods in the posterior besides that of the given points. It is NaN where
        it is unknown.
    columns : mapping of str to (sample,)
        Other quantities, by name.
    rows : (sample,)
        The index of each sample in the chain or design that it came from.
    autocorrelation_variance : float
        What the chain's autocorrelation adds to the variance of a mean of unit-variance values. No
        choice of samples from the chain can give a smaller variance.
    failures : Failures
        The samples that were removed because they have no theory.
    """

    theory: Array
    weights: Array
    parameters: Array | None = None
    _: KW_ONLY
    log_external_likelihood: Array | None = None
    columns: Mapping[str, Array] = field(default_factory=dict)
    rows: Array = field(default_factory=lambda: np.zeros(0, int))
    autocorrelation_variance: float = 0.0
    failures: Failures = Failures()

    def __post_init__(self) -> None:
        theory = convert_to_floats(self.theory, "theory", (None, None))
        weights = convert_to_floats(self.weights, "weights", (len(theory),))
        if weights.min() < 0 or not weights.any():
            raise PPDError("Weights must not be negative, nor all zero.")
        object.__setattr__(self, "theory", theory)
        object.__setattr__(self, "weights", weights / weights.sum())
        if self.parameters is not None:
            parameters = convert_to_floats(self.parameters, "parameters", (len(theory), None))
            object.__setattr__(self, "parameters", parameters)
        if not len(self.rows):
            object.__setattr__(self, "rows", np.arange(len(theory)))

    @classmethod
    def concatenate_samples(cls, parts: Sequence[Samples]) -> Samples:
        """Return the samples of all `parts` with equal weights and no `columns`, for training."""
        theory = np.vstack([part.theory for part in parts])
        parameters = np.vstack([part.known_parameters for part in parts])
        log_external = None
        if any(part.log_external_likelihood is not None for part in parts):
            log_external = np.concatenate([part.log_external_or_nan for part in parts])
        return cls(theory, np.ones(len(theory)), parameters, log_external_likelihood=log_external)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def known_parameters(self) -> Array:
        """The `parameters`, for callers that know that they are not None."""
        assert self.parameters is not None
        return self.parameters

    @property
    def log_external_or_nan(self) -> Array:
        """The `log_external_likelihood`, or NaN for every sample if that is None."""
        if self.log_external_likelihood is None:
            return np.full(len(self), np.nan)
        return self.log_external_likelihood

    @property
    def ess(self) -> float:
        """The effective sample size, which allows for both the weights and the autocorrelation."""
        return 1 / (1 / compute_ess(self.weights) + self.autocorrelation_variance)

    def select_rows(self, selection: Array) -> Samples:
        """Return the samples in `selection`, which is a mask or an array of indices."""
        log_external = self.log_external_likelihood
        return replace(
            self,
            theory=self.theory[selection],
            weights=self.weights[selection],
            parameters=None if self.parameters is None else self.parameters[selection],
            log_external_likelihood=None if log_external is None else log_external[selection],
            columns={name: column[selection] for name, column in self.columns.items()},
            rows=self.rows[selection],
        )

    def select_points(self, points: Mask) -> Samples:
        """Return the same samples, with theory only at the data points in the mask `points`."""
        return self if points.all() else replace(self, theory=self.theory[:, points])

    def estimate_mean(self, values: Array) -> tuple[Array, Array]:
        """Return the weighted mean of `values` (sample, column) and its error, each as (column,).

        The error includes the autocorrelation of the chain.
        """
        mean = self.weights @ values
        variance = self.weights**2 @ (values - mean) ** 2
        inflation = compute_ess(self.weights) / self.ess
        return mean, np.sqrt(variance * inflation)
