"""The survival function of a generalised χ², which gives τ in equation 2 of docs/method.md.

The variable is Q = |a + e|², with a fixed offset a and normal noise e ~ N(0, diag(λ)). Its cumulant
generating function is K(s) = Σᵢ [s aᵢ² / (1 − 2sλᵢ) − ln(1 − 2sλᵢ) / 2].
"""

import numpy as np
from scipy import special

from ..arrays import Array

TINY = 1e-300
"""A floor that keeps logarithms and ratios of probabilities finite."""

_NODE_SPACING = 0.15
_NODES = _NODE_SPACING * np.arange(90)
"""The nodes of the trapezoid rule along the contour, which give eight digits."""
_BISECTION_COUNT = 45
_RELATIVE_TOLERANCE = 1e-10
_MIN_STATISTIC = 1e-30

_MIN_Z, _MAX_Z, _STEPS_PER_SIGMA = -8, 37, 256
_NORMAL_SF_TABLE = special.ndtr(-np.arange(_MIN_Z, _MAX_Z + 1, 1 / _STEPS_PER_SIGMA))
"""The normal survival function, over the range of z in which it differs from 1 and 0."""


def compute_sf(statistic: Array, offsets: Array, variances: Array) -> Array:
    """Return P(Q > T) as (row,), to about eight digits however small it is.

    The probability is the inverse Laplace transform ∫ exp(K(s) − sT) ds / (2πi s), along any
    contour that crosses the real axis between the singularities at 0 and 1 / (2 max λ). Imhof
    (1961) integrates along the imaginary axis, where a small probability is lost to cancellation.
    The contour here is a hyperbola through the saddle point of the integrand, on which the
    trapezoid rule converges geometrically.

    Parameters
    ----------
    statistic : (row,)
        The threshold T.
    offsets : (row, axis)
        The offset a.
    variances : (axis,)
        The variances λ.
    """
    threshold = np.maximum(statistic, _MIN_STATISTIC)[:, None]
    squares = offsets**2
    saddle, width = _find_saddle_point(threshold, squares, variances)
    # The contour is symmetric about the real axis, so its upper half gives the integral.
    total = np.zeros(len(threshold))
    for node in _NODES:
        s = saddle + width * (1j * np.sinh(node) + (np.cosh(node) - 1) / 2)
        ds = width * (1j * np.cosh(node) + np.sinh(node) / 2)
        denominator = 1 - 2 * s * variances
        cgf = np.sum(s * squares / denominator - np.log(denominator) / 2, axis=1, keepdims=True)
        term = (np.exp(cgf - s * threshold) * ds / s)[:, 0]
        total += term.imag / (1 if node else 2)
        if np.all(np.abs(term) <= _RELATIVE_TOLERANCE * np.abs(total)):
            break
    return np.clip(total * _NODE_SPACING / np.pi, 0, 1)


def _find_saddle_point(threshold: Array, squares: Array, variances: Array) -> tuple[Array, Array]:
    """Return the real s that minimises K(s) − sT − ln s, and 1/√curvature there, each as (row, 1).

    `threshold` is T as (row, 1), and `squares` is a² as (row, axis).
    """
    lower, upper = np.zeros_like(threshold), np.full_like(threshold, 0.5 / variances.max())
    for _ in range(_BISECTION_COUNT):
        s = (lower + upper) / 2
        pole = 1 / (1 - 2 * s * variances)
        cgf_slope = np.sum(pole * (variances + squares * pole), axis=1, keepdims=True)
        is_rising = cgf_slope - 1 / s > threshold
        lower, upper = np.where(is_rising, lower, s), np.where(is_rising, s, upper)
    cgf_curvature = np.sum(2 * variances * pole**2 * (variances + 2 * squares * pole), axis=1)
    return s, 1 / np.sqrt(cgf_curvature[:, None] + s**-2)


def approximate_sf(statistic: Array, c1: Array, c2: Array, c3: Array) -> Array:
    """Return P(Q > `statistic`) from three cumulants of Q, at a few nanoseconds per value.

    The cumulants are c1, 2 c2 and 8 c3, with cₙ = Σ λⁿ + n Σ a² λⁿ⁻¹. They must broadcast to the
    shape of `statistic`.

    A shifted and scaled χ² is matched to them. Pearson (1959) did that for the non-central χ², and
    Imhof (1961) extended it to quadratic forms. The tail of that χ² comes from the cube-root normal
    approximation (Wilson & Hilferty 1931). A calibration uses this function for both the data and
    the simulations, so its small, smooth errors cancel in the rank of the data.
    """
    # The matched χ² has ν = c2³/c3² degrees of freedom, and (χ²/ν)^⅓ has the variance 2/(9ν).
    scale = c3 / c2
    variance = (2 / 9) * scale * scale / c2
    # For speed, one array is updated in place: to χ²/ν, to its cube root, and to a table index.
    z = statistic - c1
    z *= scale / c2
    z += 1
    np.cbrt(z, out=z)
    z += variance - 1
    z *= _STEPS_PER_SIGMA / np.sqrt(variance)
    z += 0.5 - _MIN_Z * _STEPS_PER_SIGMA
    np.clip(z, 0, len(_NORMAL_SF_TABLE) - 1, out=z)
    return np.asarray(_NORMAL_SF_TABLE.take(z.astype(np.intp), mode="clip"))


def compute_probit(p: Array | float) -> Array:
    """Return z = Φ⁻¹(p), which is negative for a poor fit. It is finite even if p is 0 or 1."""
    return np.asarray(special.ndtri(np.clip(p, TINY, np.nextafter(1, 0))))


def compute_probit_density(p: Array | float) -> Array:
    """Return the derivative of `p` with respect to its probit, φ(Φ⁻¹(`p`))."""
    return np.asarray(np.exp(-(compute_probit(p) ** 2) / 2) / np.sqrt(2 * np.pi))
