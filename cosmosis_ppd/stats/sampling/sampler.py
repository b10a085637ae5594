"""The posterior of any data vector, by importance sampling on the surrogate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import special

from ...arrays import Array
from ...parallel.threads import map_in_threads
from ..quadratic_forms import QuadraticForms
from ..samples import compute_log_weights, normalise_log_weights
from ..surrogate.model import Surrogate
from ..weighted_means import WeightedMeans
from .laplace import LaplaceProposal
from .proposal import Proposal

_BLOCK_SIZE = 8192
"""The number of points evaluated together. With fewer, threads mostly wait for the interpreter."""
MIN_LOG_WEIGHT = -1e30
"""A finite substitute for the ln weight of a point whose prior is zero."""

type _Extractor = Callable[[Array, Array, Array, Array], list[Array]]
"""A function that returns the arrays to keep from one block of draws. Its arguments are x
(parameter, vector, point), y (vector, coefficient, point), the unnormalised ln importance weights
(vector, point) and the values of the quadratic forms (vector, form, point)."""


@dataclass(frozen=True)
class Draws:
    """Weighted points of one posterior.

    Attributes
    ----------
    x : (point, parameter)
    y : (point, coefficient)
    weights : (point,)
        The importance weights, which sum to one.
    statistic, tails : (point,)
        The whole test's T and tail probability τ (equations 1 and 2).
    """

    x: Array
    y: Array
    weights: Array
    statistic: Array
    tails: Array


@dataclass(frozen=True)
class ImportanceSampler:
    """A sampler for the posterior of any data vector near the one that it was adapted to.

    All proposals give equal numbers of points, which are weighted by the sum of their densities
    (the balance heuristic; Veach & Guibas 1995). No weight is capped or smoothed. In the methods,
    `data` is one data vector unless stated.

    Attributes
    ----------
    forms
        The test's quadratic forms in y. Form 0 is the χ² of the given points, and form 1 the whole
        test's T.
    proposals, tilting_parameters
        Proposal k approximates the posterior times exp(−βₖT/2). The first usually has β = 0. A
        second covers the region where the replicated points fit too, which dominates p when that
        is a rare-event integral.
    adaptation_draw_count
        The number of draws in each round of adaptation.
    mode_proposals
        Further proposals, each with its β, for the modes that `proposals` lack.
    """

    surrogate: Surrogate
    forms: QuadraticForms
    proposals: tuple[Proposal | LaplaceProposal, ...]
    tilting_parameters: tuple[float, ...]
    adaptation_draw_count: int = 12_288
    mode_proposals: tuple[tuple[Proposal, float], ...] = ()

    @property
    def last_proposal(self) -> Proposal:
        """The last of the `proposals`, which must not be a `LaplaceProposal`."""
        proposal = self.proposals[-1]
        assert isinstance(proposal, Proposal)
        return proposal

    def select_proposal(self, index: int) -> ImportanceSampler:
        """Return a sampler with only proposal `index` and the mode proposals that have its β."""
        proposals, betas = (self.proposals[index],), (self.tilting_parameters[index],)
        modes = tuple(pair for pair in self.mode_proposals if pair[1] in betas)
        return replace(self, proposals=proposals, tilting_parameters=betas, mode_proposals=modes)

    def replace_proposals(self, proposal: Proposal, beta: float) -> ImportanceSampler:
        """Return a sampler with only this `proposal`, whose tilting parameter is `beta`."""
        return replace(self, proposals=(proposal,), tilting_parameters=(beta,), mode_proposals=())

    def set_tilted_proposal(self, tilted: Proposal, beta: float) -> ImportanceSampler:
        """Return the sampler with `tilted` as its second proposal, for the parameter `beta`."""
        return replace(self, proposals=(self.proposals[0], tilted), tilting_parameters=(0.0, beta))

    def draw_points(self, data: Array, count: int, rng: Generator) -> Draws:
        """Return at least `count` weighted points of the posterior of `data`."""

        def extract_arrays(x: Array, y: Array, log_weights: Array, values: Array) -> list[Array]:
            tails = self.forms.compute_tails(values)
            return [x[:, 0], y[0], log_weights[0], values[0, 1], tails[0, 0]]

        terms = self.forms.compute_data_terms(data[None])
        x, y, log_weights, statistic, tails = self._draw_blocks(extract_arrays, terms, count, rng)
        return Draws(x.T, y.T, special.softmax(log_weights), statistic, tails)

    def draw_tilted_points(
        self, data: Array, beta: float, count: int, rng: Generator
    ) -> list[Array]:
        """Return at least `count` points of the posterior of `data` times exp(−`beta` T/2).

        The result is x (parameter, point) and the unnormalised ln weights (point,).
        """

        def extract_arrays(x: Array, y: Array, log_weights: Array, values: Array) -> list[Array]:
            return [x[:, 0], log_weights[0] - beta * values[0, 1] / 2]

        terms = self.forms.compute_data_terms(data[None])
        return self._draw_blocks(extract_arrays, terms, count, rng)

    def estimate_p_values(self, data: Array, count: int, rng: Generator) -> WeightedMeans:
        """Return p (equation 5), shape (vector, subset), for `data` of shape (vector, data point).

        Each vector gets at least `count` draws.
        """
        forms = self.forms
        constant, linear = forms.compute_data_terms(data)
        # A small model takes up to four times as many points at once, since the interpreter's
        # overhead would otherwise dominate.
        width = self.surrogate.parameter_count + len(forms.basis.vectors) + len(forms.split.subsets)
        batch_size = max(_BLOCK_SIZE * int(np.clip(200 // width, 1, 4)) // count, 1)
        generators = rng.spawn(math.ceil(len(data) / batch_size))

        def extract_arrays(x: Array, y: Array, log_weights: Array, values: Array) -> list[Array]:
            return [log_weights, forms.compute_tails(values)]

        def estimate_batch(index: int) -> WeightedMeans:
            rows = slice(index * batch_size, (index + 1) * batch_size)
            terms = constant[rows], linear[rows]
            arrays = self._draw_blocks(extract_arrays, terms, count, generators[index])
            return WeightedMeans.from_draws(*arrays)

        batches = map_in_threads(estimate_batch, range(len(generators)))
        return WeightedMeans.concatenate_vectors(batches)

    def _draw_blocks(
        self, extract_arrays: _Extractor, terms: tuple[Array, Array], count: int, rng: Generator
    ) -> list[Array]:
        """Draw at least `count` points for each data vector, one block at a time.

        `terms` come from `forms.compute_data_terms`. Only the arrays that `extract_arrays` takes
        from a block are kept, and each is joined over the blocks along its last axis. With over two
        blocks, a larger `count` starts with the same points for the same `rng`.
        """
        block_count = math.ceil(count / _BLOCK_SIZE)
        block_size = _BLOCK_SIZE if block_count > 2 else math.ceil(count / block_count)
        constant, linear = terms
        pairs = [*zip(self.proposals, self.tilting_parameters, strict=True), *self.mode_proposals]
        moved = [q.move_to_data(linear[:, 0] + beta * linear[:, 1]) for q, beta in pairs]

        def draw_block(generator: Generator) -> list[Array]:
            x, log_proposal = _draw_from_proposals(moved, block_size, generator)
            y, log_prior = self.surrogate(x.reshape(len(x), -1).T)
            shape = log_proposal.shape
            quadratic = self.forms.compute_quadratic_terms(y).reshape(-1, *shape).transpose(1, 0, 2)
            y = y.reshape(-1, *shape).transpose(1, 0, 2)
            values = self.forms.evaluate_forms(constant, linear, y, quadratic)
            log_weights = log_prior.reshape(shape) - log_proposal - values[:, 0] / 2
            return extract_arrays(x, y, np.fmax(log_weights, MIN_LOG_WEIGHT), values)

        blocks = map_in_threads(draw_block, rng.spawn(block_count))
        return [np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True)]


def compute_tilted_weights(weights: Array, statistic: Array, beta: float) -> Array:
    """Return `weights` × exp(−`beta` × `statistic`/2), normalised. The arrays are (draw,)."""
    return normalise_log_weights(compute_log_weights(weights) - beta * statistic / 2)


def _draw_from_proposals(
    proposals: Sequence[Proposal | LaplaceProposal], count: int, rng: Generator
) -> tuple[Array, Array]:
    """Return at least `count` draws x, equally many from each proposal, and ln Σ of the densities.

    The shapes are (parameter, vector, point) and (vector, point).
    """
    points, log_densities = [], []
    for proposal in proposals:
        x, log_density = proposal.draw_points(math.ceil(count / len(proposals)), rng)
        for other in proposals:
            if other is not proposal:
                log_density = np.logaddexp(log_density, other.compute_log_density(x))
        points.append(x)
        log_densities.append(log_density)
    return np.concatenate(points, axis=2), np.hstack(log_densities)
