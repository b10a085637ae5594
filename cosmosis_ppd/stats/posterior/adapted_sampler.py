"""An importance sampler on the surrogate, adapted to the posterior of one data vector.

If a few rare parameter values dominate the integral of p, half of the draws come from a second
proposal. It follows the posterior times exp(−βT/2), where β is the tilting parameter.

The constants decide only where draws are made. The importance weights correct for that choice.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import optimize, special

from ...arrays import Array
from ..quadratic_forms import QuadraticForms
from ..samples import Samples, compute_ess, compute_log_weights, resample_indices
from ..sampling import adaptation
from ..sampling.laplace import LaplaceProposal
from ..sampling.sampler import Draws, ImportanceSampler, compute_tilted_weights
from ..simulations import PriorDraws, Simulations
from ..split import Split
from ..surrogate.model import Surrogate
from ..tails import TINY
from .saddlepoint import SaddlepointApproximation

_TRIAL_DRAW_COUNT = 8192
_RARE_EVENT_RATIO = 2.0
"""p is a rare-event integral if the mean of τ² is this many times the squared mean of τ. At that
ratio, the variance of τ costs as much ESS as giving half of the draws to a second proposal."""
_BETA_RANGE = (1e-3, 1e3)
_BETA_ITERATIONS, _BETA_TOLERANCE = 3, 0.25
"""β is updated at most this often, until its relative change is under the tolerance."""
_BETA_SIMULATION_COUNT = 128
"""The simulations from which β is chosen. The lowest has a p̃ near the usual threshold."""
_PRIOR_BATCH_SIZE, _MAX_PRIOR_BATCHES = 4096, 64
"""Prior draws are resampled in batches, each from four times as many weighted draws. Simulations
beyond the last batch reuse them."""
_INITIAL_BETA = 0.3


@dataclass(frozen=True)
class AdaptedSampler:
    """An importance sampler with the data vector that it is adapted to.

    Attributes
    ----------
    data : (point,)
        The observed data, or the centre of a set of simulations.
    importance_sampler
        The proposal for the posterior, and the tilted one if p is a rare-event integral.
    """

    data: Array
    importance_sampler: ImportanceSampler

    @classmethod
    def from_samples(
        cls, split: Split, data: Array, surrogate: Surrogate, start: Samples, rng: Generator
    ) -> AdaptedSampler:
        """Adapt to the posterior of `data`, from samples `start` that lie roughly within it."""
        forms = surrogate.make_quadratic_forms(split.drop_subsets())
        sampler = adaptation.make_initial_sampler(surrogate, forms, data, start, rng)
        untilted = cls(data, sampler)
        draws = untilted.draw_points(_TRIAL_DRAW_COUNT, rng)
        tails = draws.tails / max(draws.tails.max(), TINY)
        if draws.weights @ tails**2 < _RARE_EVENT_RATIO * (draws.weights @ tails) ** 2:
            return untilted

        beta = untilted.make_saddlepoint(forms.split, draws).compute_tilting_parameter(data)
        beta = float(np.clip(beta, *_BETA_RANGE))
        for _ in range(_BETA_ITERATIONS):
            tilted = adaptation.adapt_proposal(sampler, data, beta, rng)
            sampler = sampler.set_tilted_proposal(tilted, beta)
            sampler = adaptation.add_mode_proposals(sampler, data, rng)
            beta = _match_beta(sampler.draw_points(data, _TRIAL_DRAW_COUNT, rng), beta)
            if abs(beta / sampler.tilting_parameters[1] - 1) < _BETA_TOLERANCE:
                break
        return cls(data, sampler)

    @property
    def forms(self) -> QuadraticForms:
        """The statistics of the whole test, without its subsets, as functions of y."""
        return self.importance_sampler.forms

    @property
    def surrogate(self) -> Surrogate:
        """The surrogate on which the draws are evaluated."""
        return self.importance_sampler.surrogate

    @property
    def proposal_count(self) -> int:
        """Two if there is a tilted proposal, and otherwise one."""
        return len(self.importance_sampler.tilting_parameters)

    @property
    def beta(self) -> float:
        """The tilting parameter, which is zero if there is no tilted proposal."""
        return self.importance_sampler.tilting_parameters[-1]

    def draw_points(self, count: int, rng: Generator) -> Draws:
        """Return at least `count` weighted draws from the posterior of `data`."""
        return self.importance_sampler.draw_points(self.data, count, rng)

    def make_saddlepoint(self, split: Split, draws: Draws) -> SaddlepointApproximation:
        """Return the approximation to z that `draws` from the posterior of `data` give."""
        basis = self.surrogate.basis
        return SaddlepointApproximation(split, basis, draws.y, draws.weights, self.data)

    def make_simulations(self, simulations: Simulations, surrogate: Surrogate) -> Simulations:
        """Return `simulations` unchanged, since they all share the fiducial point."""
        return simulations

    def adapt_to_data(
        self, centre: Array, simulations: Simulations, rng: Generator
    ) -> AdaptedSampler:
        """Return a sampler for data vectors at `centre` (point,) plus the noise of `simulations`.

        Observed data that fail badly have a large β, which would suit none of those vectors. So β
        is limited to that of the one with the lowest approximate z in a small sample.
        """
        sampler = self.importance_sampler.select_proposal(0)
        sampler = adaptation.adapt_by_continuation(sampler, self.data, centre, rng)
        sampler = adaptation.add_mode_proposals(sampler, centre, rng)
        untilted = AdaptedSampler(centre, sampler)
        if self.proposal_count == 1:
            return untilted
        draws = untilted.draw_points(_TRIAL_DRAW_COUNT, rng)
        saddlepoint = untilted.make_saddlepoint(self.forms.split, draws)
        simulations = replace(simulations, fiducial=centre, count=_BETA_SIMULATION_COUNT, seed=0)
        vectors = simulations.get_vectors(np.arange(simulations.count))
        lowest = vectors[saddlepoint.approximate_z(vectors)[0].argmin()]
        beta = max(saddlepoint.compute_tilting_parameter(lowest), _BETA_RANGE[0])
        if beta < (1 - _BETA_TOLERANCE) * self.beta:
            tilted = adaptation.adapt_proposal(sampler, centre, beta, rng)
        else:
            beta, start = self.beta, self.importance_sampler.select_proposal(1)
            tilted = adaptation.adapt_by_continuation(start, self.data, centre, rng).last_proposal
        sampler = sampler.set_tilted_proposal(tilted, beta)
        return AdaptedSampler(centre, adaptation.add_mode_proposals(sampler, centre, rng))

    def compute_oversampling_factor(self, weights: Array, statistic: Array) -> Array:
        """Return the factor on `weights` that gives half of their sum to the tilted posterior.

        `weights`, the T in `statistic` and the result all have the shape (draw,).
        """
        log_tilt = -self.beta * statistic / 2
        log_ratio = log_tilt - np.logaddexp.reduce(compute_log_weights(weights) + log_tilt)
        return np.asarray(1 + np.exp(np.minimum(log_ratio, -np.log(TINY))))

    def estimate_efficiency(self, rng: Generator) -> float:
        """Return the posterior ESS per point of a validation set, which oversampling lowers."""
        if self.proposal_count == 1:
            return 1.0
        draws = self.draw_points(_TRIAL_DRAW_COUNT, rng)
        factor = self.compute_oversampling_factor(draws.weights, draws.statistic)
        return float(1 / (draws.weights @ factor) / (draws.weights @ (1 / factor)))

    def resample_draws(self, draws: Draws, count: int) -> tuple[Array, Array]:
        """Return `count` indices of `draws` that oversample the integrand of p, and weights."""
        factor = self.compute_oversampling_factor(draws.weights, draws.statistic)
        rows = resample_indices(draws.weights * factor, count)
        return rows, special.softmax(-np.log(factor[rows]))

    def compute_marginal_likelihood(self, x: Array, rng: Generator) -> tuple[Array, Array]:
        """Return the likelihood of the given points at `x` (row, parameter), and the theory there.

        The likelihood is integrated over the nugget variables ε. With S the nugget factor of the
        given points and r their residual, the posterior of ε has the precision Λ = 1 + SᵀS and the
        mean Λ⁻¹Sᵀr. Up to a constant, ln L = −χ²/2 + (Sᵀr)ᵀΛ⁻¹(Sᵀr)/2.

        Returns
        -------
        log_likelihood : (row,)
        y : (coefficient, row)
            The theory, with one draw of ε from its posterior.
        """
        y, nugget = self.surrogate.evaluate_smooth(x).astype(float), self.surrogate.nugget_factor
        linear = self.forms.compute_data_terms(self.data[None])[1][0, 0]
        hessian = self.forms.get_hessian(0)
        hessian_y = hessian @ y
        cholesky = np.linalg.cholesky(np.eye(nugget.shape[1]) + nugget.T @ hessian @ nugget)
        whitened = np.linalg.solve(cholesky, nugget.T @ (linear[:, None] - hessian_y))
        quadratic = np.sum(whitened**2, axis=0) - np.sum(y * hessian_y, axis=0)
        epsilon = np.linalg.solve(cholesky.T, whitened + rng.standard_normal(whitened.shape))
        return linear @ y + quadratic / 2, y + nugget @ epsilon

    def evaluate_forms(self, data: Array, y: Array) -> Array:
        """Return the `forms` of `data` (point,) at `y` (coefficient, draw), as (1, form, draw)."""
        terms = self.forms.compute_data_terms(data[None])
        return self.forms.evaluate_forms(*terms, y, self.forms.compute_quadratic_terms(y))

    def compute_smooth_statistic(self, data: Array, draws: Draws) -> Array:
        """Return the T of `data` at `draws` from their posterior, without the nugget."""
        if not self.surrogate.nugget_factor.size:
            return draws.statistic
        y = self.surrogate.evaluate_smooth(draws.x)
        y[:, ~np.isfinite(y).all(axis=0)] = 0
        return np.asarray(self.evaluate_forms(data, y)[0, 1], float)


def _match_beta(draws: Draws, default: float) -> float:
    """Return the β at which the tilted posterior has the same mean T as the integrand of p.

    That β minimises their Kullback–Leibler divergence. Return `default` if none is in range.
    """
    integrand = draws.weights * draws.tails
    if not integrand.any():
        return default
    target_mean = integrand @ draws.statistic / integrand.sum()

    def compute_mismatch(log_beta: float) -> float:
        weights = compute_tilted_weights(draws.weights, draws.statistic, np.exp(log_beta))
        return float(weights @ draws.statistic - target_mean)

    low, high = np.log(_BETA_RANGE)
    if compute_mismatch(low) * compute_mismatch(high) >= 0:
        return default
    return float(np.exp(optimize.brentq(compute_mismatch, low, high, xtol=0.01)))


@dataclass(frozen=True)
class PriorPredictiveSampler(AdaptedSampler):
    """The sampler of a prior predictive test, in which no data point is given.

    Each simulation has its own true parameters, which can lie anywhere in the prior. So each gets
    a Laplace proposal at the mode of its own tilted posterior.
    """

    def make_simulations(self, simulations: Simulations, surrogate: Surrogate) -> Simulations:
        """Return `simulations`, each centred on the theory of `surrogate` at a prior draw."""
        prior_sampler = self.importance_sampler.select_proposal(0)
        batches, ess = [], 0.0
        batch_count = min(math.ceil(simulations.count / _PRIOR_BATCH_SIZE), _MAX_PRIOR_BATCHES)
        for index in range(batch_count):
            rng = np.random.default_rng([simulations.seed, index])
            draws = prior_sampler.draw_points(self.data, 4 * _PRIOR_BATCH_SIZE, rng)
            rows = rng.permutation(resample_indices(draws.weights, _PRIOR_BATCH_SIZE))
            batches.append(surrogate(draws.x[rows])[0].T.astype(np.float32))
            ess += compute_ess(draws.weights)
        prior_draws = PriorDraws(np.vstack(batches), surrogate.basis.vectors, ess)
        return simulations.add_prior_draws(surrogate.basis.mean, prior_draws)

    def adapt_to_data(
        self, centre: Array, simulations: Simulations, rng: Generator
    ) -> AdaptedSampler:
        """Return a sampler whose β suits the simulation with the largest noise in a small set."""
        simulations = replace(simulations, count=_BETA_SIMULATION_COUNT, seed=0)
        simulations = self.make_simulations(simulations, self.surrogate)
        split, indices = self.forms.split, np.arange(simulations.count)
        noise = replace(simulations, prior_draws=None).get_vectors(indices) - simulations.fiducial
        statistic = split.compute_statistic(noise[:, split.replicated])
        noisiest = simulations.get_vectors(indices)[statistic.argmax()]
        beta = _INITIAL_BETA
        for _ in range(_BETA_ITERATIONS):
            sampler = self._make_laplace_sampler(beta)
            draws = sampler.draw_points(noisiest, _TRIAL_DRAW_COUNT, rng)
            beta = _match_beta(draws, beta)
        return PriorPredictiveSampler(centre, self._make_laplace_sampler(beta))

    def _make_laplace_sampler(self, beta: float) -> ImportanceSampler:
        """Return a sampler with the prior's proposal, and a Laplace proposal tilted by `beta`."""
        prior = self.importance_sampler.select_proposal(0).last_proposal
        laplace = LaplaceProposal(self.surrogate, beta * self.forms.get_hessian(1), prior)
        return ImportanceSampler(self.surrogate, self.forms, (prior, laplace), (0.0, beta))
