"""A proposal at the mode of each data vector's posterior, wherever that lies in a wide prior."""

from copy import copy

import numpy as np

from ...arrays import Array
from ..samples import resample_indices
from ..surrogate.model import Surrogate
from .mixture import compute_log_student
from .modes import maximise_log_density
from .proposal import Proposal
from .transport_map import compute_probit, invert_probit

_START_COUNT = 2048
"""The number of prior points, of which the best starts each search."""
_STEP_SIZE = 0.01
"""The step of the finite differences, in standard deviations of the prior."""
_DOF = 10.0
"""The degrees of freedom of the Student t, whose tails cover a mode that is not quite Gaussian."""


class LaplaceProposal:
    """A Student t with the location and scale of the Laplace approximation to each target.

    Linear response cannot move a `Proposal` across a prior that is much wider than the posterior,
    so this class searches for each mode. It takes the probit of each parameter that is near a
    bound, which gives v, and then whitens v to s. The prior is taken as standard normal in s.

    Like a `Proposal`, an instance holds one distribution for each of a batch of data vectors. It
    starts with one, which approximates the prior.

    Parameters
    ----------
    hessian : (coefficient, coefficient)
        H of the targets, which are the prior times exp(b·y − yᵀHy/2).
    prior
        A proposal that was fitted to the prior. Its linear coefficient is subtracted from every b.
    """

    def __init__(self, surrogate: Surrogate, hessian: Array, prior: Proposal) -> None:
        self._surrogate, self._hessian, self._prior = surrogate, hessian, prior
        self._bounded = prior.nonlinear_indices[prior.transport_map.is_near_bound]
        self._lower, upper = surrogate.bounds[:, self._bounded]
        self._width = upper - self._lower

        x, weights = prior.training_points
        v = self._apply_probits(x.T)
        self._mean = weights @ v
        self._factor = np.linalg.cholesky(np.atleast_2d(np.cov(v.T, aweights=weights)))
        self._starts = self._whiten_points(v[resample_indices(weights, _START_COUNT)])
        self._start_y = self._evaluate_surrogate(self._starts)
        # The mode in s and the lower Cholesky factor of its precision, for each vector.
        self._modes, self._precision_factors = np.zeros((1, len(x))), np.eye(len(x))[None]

    def move_to_data(self, linear_coefficients: Array) -> LaplaceProposal:
        """Return the batch for data with `linear_coefficients` b, shape (vector, coefficient)."""
        b = linear_coefficients - self._prior.linear_coefficient
        best_rows = self._compute_log_target(b, self._starts, self._start_y).argmax(axis=1)
        modes, _, precisions = maximise_log_density(
            self._starts[best_rows],
            lambda rows, s: self._compute_step(b[rows], s),
            lambda rows, s: self._compute_log_target(b[rows], s, self._evaluate_surrogate(s)),
            max_iterations=20,
            min_gain=0.1,
        )
        batch = copy(self)
        batch._modes, batch._precision_factors = modes, np.linalg.cholesky(precisions)
        return batch

    def draw_points(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return `count` draws x for each vector, and their ln density.

        The shapes are (parameter, vector, point) and (vector, point).
        """
        e = rng.standard_normal((len(self._modes), count, len(self._mean)))
        e *= np.sqrt(_DOF / rng.chisquare(_DOF, (len(self._modes), count, 1)))
        s = self._modes[:, None] + e @ np.linalg.inv(self._precision_factors)
        x = self._restore_parameters(s).transpose(2, 0, 1)
        return x, self.compute_log_density(x)

    def compute_log_density(self, x: Array) -> Array:
        """Return the ln density, shape (vector, point), at x (parameter, vector, point)."""
        v = self._apply_probits(x.transpose(1, 2, 0))
        e = (self._whiten_points(v) - self._modes[:, None]) @ self._precision_factors
        log_student = compute_log_student(np.sum(e**2, axis=-1), _DOF, len(x))
        log_student += np.linalg.slogdet(self._precision_factors)[1][:, None]
        # ln |dx/ds| has a term from the whitening, and ln dx/dv from each probit.
        log_slopes = np.log(self._width / np.sqrt(2 * np.pi)) - v[..., self._bounded] ** 2 / 2
        log_jacobian = np.log(np.diag(self._factor)).sum() + log_slopes.sum(axis=-1)
        return np.asarray(log_student - log_jacobian)

    def _compute_step(self, b: Array, s: Array) -> tuple[Array, Array]:
        """Return the Gauss–Newton steps from s, shape (vector, parameter), and the precisions.

        With J = dy/ds, the precision is I + JᵀHJ and the gradient is Jᵀ(b − Hy) − s.
        """
        identity = np.eye(s.shape[1])
        offsets = _STEP_SIZE * np.vstack([np.zeros(len(identity)), identity])
        y = self._evaluate_surrogate(s[:, None] + offsets)
        slopes = (y[:, 1:] - y[:, :1]) / _STEP_SIZE  # Jᵀ, shape (vector, parameter, coefficient)
        precisions = identity + slopes @ self._hessian @ slopes.mT
        gradients = slopes @ (b - y[:, 0] @ self._hessian)[..., None] - s[..., None]
        return np.linalg.solve(precisions, gradients)[..., 0], precisions

    def _compute_log_target(self, b: Array, s: Array, y: Array) -> Array:
        """Return b·y − (yᵀHy + |s|²)/2, shape (vector, point).

        s has shape (vector, point, parameter) and y (vector, point, coefficient). They lack the
        first axis if all vectors have the same points.
        """
        quadratic_term = np.sum(y @ self._hessian * y, axis=-1) + np.sum(s**2, axis=-1)
        return np.asarray((y @ b[..., None])[..., 0] - quadratic_term / 2)

    def _evaluate_surrogate(self, s: Array) -> Array:
        """Return y, shape (..., coefficient), at s of shape (..., parameter), within the bounds."""
        x = np.clip(self._restore_parameters(s), *self._surrogate.bounds).reshape(-1, s.shape[-1])
        return np.asarray(self._surrogate(x)[0].T.reshape(*s.shape[:-1], -1), float)

    def _restore_parameters(self, s: Array) -> Array:
        """Return x for s, both of shape (..., parameter)."""
        x = self._mean + s @ self._factor.T
        x[..., self._bounded] = invert_probit(x[..., self._bounded], self._lower, self._width)
        return np.asarray(x)

    def _apply_probits(self, x: Array) -> Array:
        """Return v for x, both of shape (..., parameter)."""
        v = x.copy()
        v[..., self._bounded] = compute_probit(x[..., self._bounded], self._lower, self._width)
        return v

    def _whiten_points(self, v: Array) -> Array:
        """Return s for v, both of shape (..., parameter)."""
        return np.asarray((v - self._mean) @ np.linalg.inv(self._factor).T)
