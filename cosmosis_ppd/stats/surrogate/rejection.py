"""The region that the pipeline rejects, such as w0 + wa > 0, learnt from its failed evaluations.

The prior is zero there. The region is a union of parts, each bounded by a sparse logistic
regression on the parameters and their squares. Failures that follow no such boundary stay outside.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from ...arrays import Array, Mask

_MAX_BOUNDARIES = 8
_SELECTION_PENALTY, _FINAL_PENALTY = 0.5, 0.005
"""The L1 penalties on a boundary's coefficients, to select its features and then to position it."""
_MIN_COEFFICIENT_RATIO = 0.03
"""A feature with less than this fraction of the largest coefficient is dropped."""


@dataclass(frozen=True, eq=False)
class RejectedRegion:
    """The x at which w · (1, z, z²/10) > 0 for any boundary w, where z = (x − `centre`) / `scale`.

    Attributes
    ----------
    centre, scale : (parameter,)
        The median and standard deviation of the accepted points.
    coefficients : (boundary, feature)
        The w of each boundary.
    """

    centre: Array
    scale: Array
    coefficients: Array

    @classmethod
    def fit_to_failures(cls, accepted: Array, rejected: Array) -> RejectedRegion | None:
        """Return the region that separates two sets of x, or None if no boundary is significant.

        Both have shape (sample, parameter). Each boundary is fitted to the failures that the
        earlier ones leave unexplained.
        """
        centre, scale = np.median(accepted, axis=0), accepted.std(axis=0)
        features = _compute_features((np.vstack([accepted, rejected]) - centre) / scale)
        is_rejected = np.arange(len(features)) >= len(accepted)
        boundaries: list[Array] = []
        while is_rejected.any() and len(boundaries) < _MAX_BOUNDARIES:
            if (boundary := _find_boundary(features, is_rejected)) is None:
                break
            boundaries.append(boundary)
            is_remaining = ~is_rejected | (features @ boundary <= 0)
            features, is_rejected = features[is_remaining], is_rejected[is_remaining]
        return cls(centre, scale, np.array(boundaries)) if boundaries else None

    @property
    def involved_parameters(self) -> Mask:
        """Which parameters the boundaries depend on, shape (parameter,)."""
        return self.coefficients[:, 1:].reshape(-1, len(self.centre)).any(axis=0)

    def contains_points(self, x: Array) -> Mask:
        """Return which rows of x, shape (sample, parameter), lie in the region."""
        is_involved = self.involved_parameters
        z = (x[:, is_involved] - self.centre[is_involved]) / self.scale[is_involved]
        coefficients = self.coefficients[:, np.r_[True, is_involved, is_involved]]
        return np.any(_compute_features(z) @ coefficients.T > 0, axis=1)


def _compute_features(z: Array) -> Array:
    """Return (1, z, z²/10), shape (sample, feature), for z of shape (sample, parameter).

    With that factor, a square is penalised as much as a linear term at ten standard deviations.
    """
    return np.column_stack([np.ones(len(z)), z, 0.1 * z**2])


def _find_boundary(features: Array, is_rejected: Mask) -> Array | None:
    """Return the boundary with the least description length, or None if a constant rate has less.

    The description length is −ln L, plus ln(n)/2 for each coefficient with n samples (Schwarz
    1978), plus the logarithm of the number of features for the choice of each one.
    """
    sample_count, feature_count = features.shape
    rate = is_rejected.mean()
    best_boundary, best_loss = None, sample_count * (special.entr(rate) + special.entr(1 - rate))
    for start in _list_starts(features, is_rejected):
        w = _fit_boundary(features, is_rejected, start, _SELECTION_PENALTY)[0]
        magnitudes = np.abs(w[1:])
        is_used = np.r_[True, magnitudes > _MIN_COEFFICIENT_RATIO * magnitudes.max()]
        w[~is_used] = 0
        w[is_used], loss = _fit_boundary(features[:, is_used], is_rejected, w[is_used])
        loss += is_used.sum() * np.log(sample_count) / 2 + is_used[1:].sum() * np.log(feature_count)
        if loss < best_loss and np.any(features[is_rejected] @ w > 0):
            best_boundary, best_loss = w, loss
    return best_boundary


def _list_starts(features: Array, is_rejected: Mask, point_count: int = 3) -> list[Array]:
    """Return initial boundaries: linear discriminants between the accepted points and a failure.

    One is for the mean of the failed points, and up to `point_count` are for single ones.
    """
    parameter_count = features.shape[1] // 2
    z = features[:, 1 : 1 + parameter_count]
    mean, rejected = z[~is_rejected].mean(axis=0), z[is_rejected]
    precision = np.linalg.pinv(np.atleast_2d(np.cov(z[~is_rejected].T)), hermitian=True)
    rows = np.unique(np.linspace(0, len(rejected) - 1, point_count).astype(int))
    starts = []
    for point in (rejected.mean(axis=0), *rejected[rows]):
        normal = precision @ (point - mean)
        normal /= np.sqrt(normal @ (point - mean))
        starts.append(np.r_[1 - normal @ point, normal, np.zeros(parameter_count)])
    return starts


def _fit_boundary(
    features: Array, is_rejected: Mask, start: Array, penalty: float = _FINAL_PENALTY
) -> tuple[Array, float]:
    """Return the coefficients w that minimise −ln L + `penalty` |w|₁, and that −ln L.

    An evaluation fails with the probability ε + (1 − ε) expit(w · features). The rate ε is fitted
    too: it covers the failures that are sporadic, or that lie beyond another boundary. The
    intercept is not penalised. `start` is the initial w, shape (feature,).
    """
    size, rejected, accepted = len(start), features[is_rejected], features[~is_rejected]
    penalties = np.tile(np.r_[0, np.full(size - 1, penalty)], 2)

    def compute_loss(variables: Array) -> tuple[float, Array]:
        """Return the loss and its gradient in the variables max(w, 0), max(−w, 0) and logit ε."""
        w, rate = variables[:size] - variables[size:-1], special.expit(variables[-1])
        p_inside, accepted_logits = special.expit(rejected @ w), accepted @ w
        p_failure = rate + (1 - rate) * p_inside
        loss = np.logaddexp(0, accepted_logits).sum() - np.log(p_failure).sum()
        loss += penalties @ variables[:-1] - len(accepted) * np.log1p(-rate)
        success_odds = (1 - rate) * (1 - p_inside) / p_failure
        gradient = special.expit(accepted_logits) @ accepted - (success_odds * p_inside) @ rejected
        rate_gradient = rate * (len(accepted) - success_odds.sum())
        return loss, np.r_[np.r_[gradient, -gradient] + penalties, rate_gradient]

    logit_rate = special.logit(is_rejected.mean() / 2)
    initial = np.r_[np.maximum(start, 0), np.maximum(-start, 0), logit_rate]
    bounds = [(0, None)] * (2 * size) + [(-np.log(len(features)) - 3, 0)]
    solution = optimize.minimize(
        compute_loss, initial, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 300}
    )
    variables = solution.x
    return variables[:size] - variables[size:-1], solution.fun - penalties @ variables[:-1]
